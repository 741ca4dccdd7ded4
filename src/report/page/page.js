// The summary and the tables, and the order of the page.

// ---- Summary ----

// Recording was paused or switched off for a while.
const isIdleUnknown = (device) => device.span_ns && device.utilization === undefined;

// Formats 1 and 2 name no call, and lack the waits in asynchronous copies of pageable memory.
const areWaitsPartial = () => report.waits?.length > 0 && report.waits.every((wait) => !wait.call);

function drawFigures() {
  const { totals, devices, balance } = report;
  const span = devices.some(isIdleUnknown) ? NaN : sum(devices.map((device) => device.span_ns));
  const busy = sum(devices.map((device) => device.busy_ns));
  const figures = [
    ["run", totals.run_ns, time],
    ["GPU busy", span && 100 * busy / span, percent],
    ["GPU idle", span - busy, time],
    ["compute kernels", totals.kernel_ns - totals.communication_ns, time],
    ["communication", totals.communication_ns, time],
    ["copies and sets", totals.memcpy_ns + totals.memset_ns, time],
    ["host blocked in sync", areWaitsPartial() ? NaN : totals.sync_ns, time],
    ["slowest process", balance?.slowest, visible],
  ];
  main.append(element("div", { className: "figures" },
    ...figures.filter(([, value]) => value).map(([label, value, format]) =>
      element("div", { className: "figure" },
        element("b", {}, format(value)), element("span", {}, label)))));
}

function drawFindings() {
  if (!report.findings.length && !report.devices.length) return;
  const card = ({ ns, text, remedy, start_ns, end_ns }, index) => {
    const said = text.slice(0, -remedy.length);
    const stop = said.indexOf(". ") + 1;
    const link = end_ns === undefined ? ""
      : timelineLink("Show on the timeline", { start: start_ns, end: end_ns, text: `Finding ${index + 1}` });
    return element("div", { className: "finding" },
      element("div", { className: "gain" }, element("i", {}, index + 1), ns ? time(ns) : "unknown"),
      element("div", {}, element("strong", {}, visible(said.slice(0, stop), Infinity)),
        visible(said.slice(stop), Infinity), element("p", {}, element("b", {}, "Fix: "), remedy, " ", link)));
  };
  section("Findings", [], [element("p", {}, report.summary), ...report.findings.map(card)],
    report.findings.length && "Ranked by the most time that a fix could gain. Gains may overlap. " +
      "A link shows one period, usually the worst.");
}

// A row's count takes in the regions inside it, but not its helper threads.
const failedLaunches = (rows, isCounted) => sum(rows.map((row) =>
  (!isCounted || "other_threads" in row ? row.failed_launches ?? 0 : 0) +
  failedLaunches(row.children ?? [], true)));

function drawNotes() {
  const { health } = report;
  const causes = Object.entries(health).filter(([key, count]) => key.startsWith("lost.") && count)
    .map(([key, count]) => `${key.slice("lost.".length)} ${count}`);
  const late = sum(report.devices.map((device) => device.late_operations));
  const failed = failedLaunches(report.tree, false);
  const notes = [
    health.lost && `Records lost: ${health.lost} (${causes.join(", ")}).`,
    health.folded && `Put under (other) or (other places), for lack of room: ${health.folded}.`,
    late && `${late} operations came too late to be placed, so busy time is a lower bound.`,
    data.rows_left_out && `To keep this file small, the ${number(data.rows_left_out)} rows ` +
      "with the least time are left out of the longest tables. gpuprof report --json has them all.",
    data.frames_left_out && "To keep this file small, the flame graph's narrowest frames are left out.",
    report.kernels.some((row) => row.regions_left_out) && "Under a kernel, the regions with the least " +
      "time are left out. gpuprof report --by-region --json has them all.",
    failed && `Failed launches: ${failed}.`,
    report.totals.disturbed && "Collecting hardware counters lengthened host and event times, and the " +
      "kernels that were measured are left out of the GPU times.",
    report.devices.some(isIdleUnknown) &&
      "Idle time is unknown: recording was paused or switched off for a while.",
    ...report.numbered_names.slice(0, 3).map((row) =>
      `${row.names} region names look numbered, such as "${row.example}". ` +
      `To sum them in one row, use gpuprof report --fold '${row.name}'.`),
    report.pending && "Some GPU work was still pending, and is left out.",
    report.balance?.approximate && "Times between hosts are approximate; durations are not affected.",
    ...report.sources.filter((source) => source.warning || !source.on).map((source) =>
      `Source "${source.name}" is ${source.on ? "on, but" : "off"}: ${source.reason}`),
  ];
  for (const note of notes.filter(Boolean))
    main.append(element("div", { className: "note" }, visible(note)));
}

// ---- Tables ----

function drawRegions() {
  const withHelpers = (row) => ({
    ...row, children: row.children?.map(withHelpers),
    ...Object.fromEntries(["gpu_ns.total", "gpu_ns.mean", "operations"].map((key) =>
      [key, row[row.all_threads_operations ? `all_threads_${key}` : key]])),
  });
  const tree = report.tree.map(withHelpers);
  const byGpu = tree.some((row) => row["gpu_ns.total"]);
  const hasOtherThreads = tree.some((row) => row.name === "(no region)") &&
    tree.some((row) => row["other_threads_gpu_ns.total"] && !row.all_threads_operations);
  const someUntimed = report.regions.some((row) => row["event_ns.count"] < row.calls);
  tableSection("Regions", tree, [
    ["region", "name"], ["calls", "calls", number], ["host", "host_ns.total", time],
    ["of run", "host_ns.total", (ns) => percent(100 * ns / (report.totals.run_ns || 1))], ["self", "self_ns", time],
    ["host/call", "host_ns.mean", time], ["events", "event_ns.total", time],
    ...(someUntimed ? [["timed", "event_ns.count", number]] : []),
    ["GPU", "gpu_ns.total", time], ["GPU/call", "gpu_ns.mean", time],
    ...(hasOtherThreads ? [["other GPU", "other_threads_gpu_ns.total", time]] : []),
    ["sync", "sync_ns.total", time], ["GPU ops", "operations", number],
  ], byGpu ? "gpu_ns.total" : "host_ns.total",
  [tree.some((row) => row.all_threads_operations) &&
    "The work of helper threads counts in the GPU columns of the regions above them.",
  hasOtherThreads && "Other GPU: work launched meanwhile by threads that were in no region.",
  ].filter(Boolean).join(" "));
}

function drawCounters() {
  const owners = [...report.regions,
    ...report.kernels.map((row, index) => ({ ...row, name: data.labels[index] }))];
  const verdicts = owners.filter((row) => row.verdict).map((row) =>
    element("p", {}, element("b", {}, visible(row.name)), `: ${visible(row.verdict)}`));
  if (verdicts.length) section("Verdicts", [], verdicts);
  tableSection("Speed", owners.filter((row) => row.flops_per_second || row.bandwidth), [
    ["owner", "name"], ["FLOP/s", "flops_per_second", scaled("", "k", "M", "G", "T", "P")],
    ["bandwidth", "bandwidth", rate], ["of peak", "bandwidth_of_peak", percent]]);

  const builtIn = /^(host|event|gpu|gpu_span|other_threads_gpu|sync)_ns\.total$/;
  const parts = ["count", "total", "mean", "min", "max"];
  const counters = owners.flatMap((row) => Object.keys(row)
    .filter((key) => key.endsWith(".total") && !builtIn.test(key))
    .map((key) => key.slice(0, -".total".length))
    .map((counter) => Object.fromEntries([["name", `${row.name}: ${counter}`],
      ...parts.map((part) => [part, row[`${counter}.${part}`]])])));
  tableSection("Counters", counters,
    [["owner: counter", "name"], ...parts.map((part) => [part, part, number])]);
}

function drawLines() {
  const lines = (report.lines ?? []).map((row) =>
    ({ ...row, name: row.line ? `${row.file}:${row.line}` : row.file }));
  if (lines.length && report.no_line.operations) lines.push({ ...report.no_line, name: "(no line of your own)" });
  tableSection("Lines", lines, [
    ["line", "name"], ["function", "function", (name) => visible(name ?? "")],
    ["GPU ops", "operations", number], ["GPU", "gpu_ns.total", time], ["sync", "sync_ns.total", time],
  ], "gpu_ns.total", "The innermost line of your own code in each call stack.");
}

function drawOperations() {
  const triple = (row, key) => row.grid_x ? [..."xyz"].map((axis) => row[`${key}_${axis}`]).join() : null;
  const kernels = report.kernels.map((row, index) => ({
    ...row, label: data.labels[index], startsFolded: true,
    children: row.regions?.map((each) => ({ ...each, label: `in ${each.name}` })).concat(
      row.regions_left_out ? [{ name: "", label: `and in ${number(row.regions_left_out)} more` }] : []),
    share: 100 * row["gpu_ns.total"] / (report.totals.kernel_ns || 1),
    grid: triple(row, "grid"), block: triple(row, "block"),
  }));
  const shape = [["grid", "grid"], ["block", "block"], ["shared", "shared_bytes", size]];
  const columns = [
    ["kernel", "label"], ...(data.by_shape ? shape : []),
    ["calls", "calls", number], ["total", "gpu_ns.total", time], ["share", "share", percent],
    ...["mean", "min", "p99", "max"].map((part) => [part, `gpu_ns.${part}`, time]),
  ];
  tableSection("Kernels", kernels.filter((row) => !row.communication), columns, "gpu_ns.total");
  tableSection("Communication kernels", kernels.filter((row) => row.communication), columns,
    "gpu_ns.total", "Their time includes waiting for other ranks.");
  tableSection("NCCL calls", report.collectives, [
    ["call", "name"], ["calls", "calls", number], ["ranks", "ranks", number],
    ["mean size", "bytes.mean", size], ["GPU", "gpu_ns.total", time], ["transfer", "transfer_ns", time],
    ["waiting", "wait_ns", time], ["bus bandwidth", "bus_bandwidth", rate],
  ], "gpu_ns.total", report.collectives?.some((row) => "wait_ns" in row)
    ? "Summed over the ranks. Where a row has no transfer, bus bandwidth counts waiting too."
    : "Bus bandwidth counts waiting for other ranks too. To separate it, report on all ranks' traces.");
  tableSection("Copies and sets", report.transfers, [
    ["operation", "name"], ["calls", "calls", number], ["total", "gpu_ns.total", time],
    ["size", "bytes", size], ["bandwidth", "throughput", rate]], "gpu_ns.total");
}

function drawAccounts() {
  const rows = report.devices.filter((device) => "idle.host_ns" in device && device.span_ns).map((device) => {
    const part = (name, ns, children = []) => {
      const some = children.filter((child) => child.ns);
      return { name, ns, share: 100 * ns / device.span_ns, children: some.length ? some : undefined };
    };
    const places = (device.children ?? []).map((row) =>
      part(row.name === "(no region)" ? "outside any region" : `in ${row.name}`, row["idle.host_ns"]));
    return part(`device ${device.id}: ${device.name}`, device.span_ns, [
      part("busy", device.busy_ns,
        [part("with no kernel but communication", device["communication.exposed_ns"])]),
      part("idle: waiting for the host", device["idle.host_ns"], places),
      part("idle: between a launching call and its start", device["idle.launch_ns"]),
      part("idle: the next operation was already queued", device["idle.queued_ns"]),
      part("idle: the next operation's launch was not recorded", device["idle.unknown_ns"])]);
  });
  tableSection("Each device's time, by cause", rows,
    [["cause", "name"], ["time", "ns", time], ["of span", "share", percent]], "share",
    "A device's span runs from its first operation to its last.");
}

function drawDevices() {
  const devices = report.devices.map((row) =>
    ({ ...row, name: `${row.id}: ${row.name}`, children: undefined,
       idle_ns: isIdleUnknown(row) ? undefined : row.span_ns - row.busy_ns }));
  tableSection("Devices", devices, [
    ["device", "name"], ["busy", "busy_ns", time], ["idle", "idle_ns", time],
    ["span", "span_ns", time], ["busy/span", "utilization", percent],
    ["delay p50", "launch_delay_ns.p50", time], ["delay p99", "launch_delay_ns.p99", time],
  ], null, "Delay: from a kernel's launch to its start, time in the queue included.");
  tableSection("Host blocked", report.waits, [
    ["region", "name"], ["call", "call", (call) => visible(call || "(not recorded)")], ["", "pageable", (yes) => yes ? "pageable memory" : ""],
    ["calls", "calls", number], ["blocked", "sync_ns", time]], "sync_ns",
  areWaitsPartial() && "In a trace from version 0.2.0 or earlier, blocked time leaves out asynchronous copies of pageable memory.");
  tableSection("Largest idle gaps", report.idle_gaps, [
    ["the host's region", "name"], ["idle", "idle_ns", time],
    ["at", "start_ns", (start, { idle_ns }) =>
      timelineLink(time(start), { start, end: start + idle_ns, text: "Idle gap" })],
    ["device", "device", String], ["in region", "in_region_ns", time],
    ["next operation", "already_launched", (yes) => yes ? "already launched" : "not yet launched"],
  ], "idle_ns");
}

function drawOpen() {
  const sorts = { regions: "region", visits: "in span", spans: "span", ranges: "range",
    waits: "in call", launches: "launch", unlisted: "not listed" };
  tableSection("Where the processes are", report.whereabouts, [
    ["processes", "name"], ["in", "in"],
    ["", "elsewhere", (yes) => yes ? "not with the others" : ""]]);
  const rows = report.open.map((row) => {
    const sort = Object.keys(sorts).find((key) => key in row);
    const process = row.rank === undefined ? row.pid?.toString() : `rank ${row.rank}`;
    return { ...row, process, what: sorts[sort], count: row[sort] };
  });
  tableSection("Still open", rows, [
    ["name", "name"], ["what", "what"], ["count", "count", number], ["age", "age_ns", time],
    ["process", "process"], ["thread", "thread", String], ["in", "in"],
  ], "age_ns", rows.some((row) => row.launches) &&
    "Launch: not known to have finished. One that hangs also holds back its neighbours' records.");
}

function drawProcesses() {
  tableSection("Processes", report.processes, [
    ["process", "name"], ["host", "host"], ["work", "work_ns", time],
    ["communication", "communication_ns", time], ["waiting for others", "wait_ns", time],
    ["awaited by all", "awaited_ns", time], ["run", "run_ns", time],
  ], "work_ns", report.balance?.measure === "gpu" ? "Work: GPU time, less that of communication kernels."
    : "Work: host time in regions, less that in MPI_* and nccl* regions.");
  tableSection("Work across processes", report.spread, [
    ["region", "name"], ["processes", "processes", number],
    ...["min", "median", "max", "range"].map((part) => [part, `work_ns.${part}`, time]),
    ["slowest", "slowest"],
  ], "work_ns.range");
}

const others = data.files.length - 1;
const source = visible(data.files[0]) + (others ? ` and ${others} more` : "");
document.getElementById("files").append(source);
document.title += `: ${source}`;
drawOpen();
drawFindings();
drawNotes();
drawFigures();
drawTimeline();
drawAccounts();
drawFlameGraph();
drawProcesses();
drawRegions();
drawCounters();
drawLines();
drawOperations();
drawDevices();
