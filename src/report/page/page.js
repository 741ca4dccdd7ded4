// Draws the page from the embedded JSON. Names reach the document only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const { report, timeline } = data;
const main = document.querySelector("main");
const tip = document.getElementById("tip");

const ROWS_AT_FIRST = 25;
const ROWS_AT_A_TIME = 200;
const LONGEST_TEXT = 600;
const FRAME_HEIGHT = 22;
const NARROWEST_FRAME = 0.001;

// ---- Text ----

// Shows the characters that would hide or reorder their neighbours.
function visible(text) {
  const cut = text.length > LONGEST_TEXT ? text.slice(0, LONGEST_TEXT) + "\u2026" : text;
  return cut.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (control) => "\\u" + control.charCodeAt(0).toString(16).padStart(4, "0"));
}

const scaled = (...units) => (value) => {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return `${value.toFixed(!unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
};
const time = scaled("ns", "\u00b5s", "ms", "s");
const size = scaled("B", "kB", "MB", "GB", "TB", "PB");
const rate = scaled("B/s", "kB/s", "MB/s", "GB/s", "TB/s");
const percent = (value) => `${value.toFixed(1)}%`;
const number = (value) => Math.abs(value) >= 1e9 || (value && Math.abs(value) < 1e-3)
  ? value.toExponential(3) : value.toLocaleString("en-US");
const sum = (values) => values.reduce((a, b) => a + b, 0);

// ---- Elements ----

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(title, controls, content, hint) {
  main.append(element("section", {},
    element("div", { className: "title" }, element("h2", {}, title), ...controls), ...content,
    hint ? element("p", { className: "hint" }, hint) : ""));
}

function addTip(target, textAt) {
  target.onmousemove = (event) => {
    tip.textContent = textAt(event);
    tip.hidden = false;
    tip.style.left = "0";
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
  target.onmouseleave = () => (tip.hidden = true);
}

// ---- Tables ----

// A column is [heading, key, format]; the first holds the names. Rows may have children.
class Table {
  constructor(rows, columns, barKey) {
    const has = (list, key) => list.some((row) => row[key] != null || has(row.children ?? [], key));
    this.rows = rows;
    this.columns = columns.filter(([, key]) => has(rows, key));
    this.isTree = rows.some((row) => row.children);
    this.barKey = barKey;
    this.barMost = rows.reduce((most, row) => Math.max(most, row[barKey] ?? 0), 1);
    this.limit = ROWS_AT_FIRST;
    this.search = "";
    this.folded = new Set();
    this.root = element("div", { className: "scroll" });
    this.foldToFit();
    this.draw();
  }

  // Opens a tree level by level, for as long as it stays short.
  foldToFit() {
    let level = this.rows;
    for (let shown = 0; level.length; level = level.flatMap((row) => row.children ?? [])) {
      shown += level.length;
      if (shown + sum(level.map((row) => row.children?.length ?? 0)) > ROWS_AT_FIRST)
        for (const row of level) this.folded.add(row);
    }
  }

  compare(a, b) {
    const [x, y] = [a[this.sortKey] ?? -Infinity, b[this.sortKey] ?? -Infinity];
    return ((x > y) - (x < y)) * (this.ascending ? 1 : -1);
  }

  // The rows in view, as [row, depth]. A match brings the rows around it and inside it.
  lines(rows, depth, search, found) {
    for (const row of this.sortKey ? [...rows].sort((a, b) => this.compare(a, b)) : rows) {
      const matches = !search || row.name.toLowerCase().includes(search);
      const count = found.push([row, depth]);
      if (row.children && !(matches && this.folded.has(row)))
        this.lines(row.children, depth + 1, matches ? "" : search, found);
      if (!matches && found.length === count) found.pop();
    }
    return found;
  }

  heading([text, key], index) {
    const cell = element("th", {}, text);
    if (key === this.sortKey) cell.ariaSort = this.ascending ? "ascending" : "descending";
    cell.onclick = () => {
      this.ascending = key === this.sortKey ? !this.ascending : !index;
      this.sortKey = key;
      this.draw();
    };
    return cell;
  }

  twig(row, depth) {
    const twig = element(row.children ? "button" : "span", { className: "twig" });
    twig.style.marginLeft = `${16 * Math.min(depth, 24)}px`;
    if (!row.children) return twig;
    twig.append(this.folded.has(row) ? "\u25b8" : "\u25be");
    twig.onclick = () => {
      if (!this.folded.delete(row)) this.folded.add(row);
      this.draw();
    };
    return twig;
  }

  line([row, depth]) {
    const cells = this.columns.map(([, key, format = visible]) => {
      const cell = element("td", {}, row[key] == null ? "\u2013" : format(row[key]));
      if (key === this.barKey) {
        cell.className = "bar";
        cell.style.setProperty("--share", percent(100 * (row[key] ?? 0) / this.barMost));
      }
      return cell;
    });
    if (this.isTree) cells[0].prepend(this.twig(row, depth));
    addTip(cells[0], () => visible(row.name));
    return element("tr", {}, ...cells);
  }

  draw() {
    const lines = this.lines(this.rows, 0, this.search, []);
    this.root.replaceChildren(element("table", {},
      element("tr", {}, ...this.columns.map((column, index) => this.heading(column, index))),
      ...lines.slice(0, this.limit).map((line) => this.line(line))));
    if (lines.length <= this.limit) return;
    const onclick = () => {
      this.limit += ROWS_AT_A_TIME;
      this.draw();
    };
    this.root.append(element("button", { className: "more", onclick },
      `Show more (${number(lines.length - this.limit)} left)`));
  }
}

function tableSection(title, rows, columns, barKey, hint) {
  if (!rows?.length) return;
  const table = new Table(rows, columns, barKey);
  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  search.oninput = () => {
    table.search = search.value.toLowerCase();
    table.draw();
  };
  section(title, rows.length > 10 || table.isTree ? [search] : [], [table.root], hint);
}

// ---- Summary ----

// Recording was paused or switched off for a while.
const isIdleUnknown = (device) => device.span_ns && device.utilization === undefined;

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
    ["host blocked in sync", totals.sync_ns, time],
    ["slowest process", balance?.slowest, visible],
  ];
  main.append(element("div", { className: "figures" },
    ...figures.filter(([, value]) => value).map(([label, value, format]) =>
      element("div", { className: "figure" },
        element("b", {}, format(value)), element("span", {}, label)))));
}

function drawFindings() {
  if (!report.findings.length && !report.devices.length) return;
  const card = ({ ns, text, remedy }) => {
    const said = text.slice(0, -remedy.length);
    const stop = said.indexOf(". ") + 1;
    return element("div", { className: "finding" }, element("b", {}, time(ns)),
      element("div", {}, element("strong", {}, visible(said.slice(0, stop))),
        visible(said.slice(stop)), element("p", {}, `Fix: ${remedy}`)));
  };
  section("Findings", [], [element("p", {}, report.summary), ...report.findings.map(card)],
    report.findings.length && "Ranked by the most time that a fix could gain. Gains may overlap.");
}

function drawNotes() {
  const { health } = report;
  const causes = Object.entries(health).filter(([key, count]) => key.startsWith("lost.") && count)
    .map(([key, count]) => `${key.slice("lost.".length)} ${count}`);
  const late = sum(report.devices.map((device) => device.late_operations));
  const notes = [
    health.lost && `Records lost: ${health.lost} (${causes.join(", ")}).`,
    health.folded && `Put under (other) or (other places), for lack of room: ${health.folded}.`,
    late && `${late} operations came too late to be placed, so busy time is a lower bound.`,
    report.pending && "Some GPU work was still pending, and is left out.",
    report.balance?.approximate && "Times between hosts are approximate; durations are not affected.",
    ...report.sources.filter((source) => source.warning || !source.on).map((source) =>
      `Source "${source.name}" is ${source.on ? "on, but" : "off"}: ${source.reason}`),
  ];
  for (const note of notes.filter(Boolean))
    main.append(element("div", { className: "note" }, visible(note)));
}

// ---- Utilisation ----

function chart({ busy_ns, compute_ns }) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const share = (ns) => 100 * ns / timeline.slice_ns;
  const area = (series) =>
    `M0 100${series.map((ns) => `V${(100 - share(ns)).toFixed(1)}h1`).join("")}V100z`;
  const svg = shape("svg", { viewBox: `0 0 ${busy_ns.length} 100`, preserveAspectRatio: "none" });
  svg.append(shape("path", { class: "communication", d: area(busy_ns) }),
    shape("path", { class: "compute", d: area(compute_ns) }));
  addTip(svg, (event) => {
    const { left, width } = svg.getBoundingClientRect();
    const at = Math.min(Math.floor(Math.max(event.clientX - left, 0) / width * busy_ns.length),
      busy_ns.length - 1);
    return `at ${time(timeline.start_ns + at * timeline.slice_ns)}\n` +
      `busy ${percent(share(busy_ns[at]))}, ` +
      `communication alone ${percent(share(busy_ns[at] - compute_ns[at]))}`;
  });
  return svg;
}

function drawUtilisation() {
  if (!timeline) return;
  const charts = report.devices.flatMap(({ id, name }) => [
    element("div", { className: "device" }, `${id}: ${visible(name)}`),
    chart(timeline.devices.find((series) => series.id === id))]);
  const length = timeline.slice_ns * timeline.devices[0].busy_ns.length;
  const axis = element("div", { className: "axis" }, ...[0, 1, 2, 3, 4].map((quarter) =>
    element("span", {}, time(timeline.start_ns + length * quarter / 4))));
  section("GPU utilisation over time",
    [element("span", { className: "key" }, "compute and copies"),
      element("span", { className: "key communication" }, "communication alone")],
    [...charts, axis]);
}

// ---- Flame graph ----

function colourOf(frame) {
  let hash = 0;
  for (const letter of frame.name.slice(0, 64)) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  const hue = frame.communication ? 28 : "communication" in frame ? 205 : frame.code ? 265 : 140;
  return `hsl(${hue + hash % 20} ${hue === 140 ? 40 : 78}% ${70 + hash % 11}%)`;
}

// Gives each frame a `width` that holds its children, which an unfinished region's time does not.
function measure(frame, key) {
  const children = frame.children ?? [];
  frame.width = Math.max(frame[key] ?? 0, sum(children.map((child) => measure(child, key))));
  children.sort((a, b) => b.width - a.width);
  return frame.width;
}

// `trail` leads from the root to the frame that fills the width.
function drawFrames(view, trail) {
  const [root, focus] = [trail[0], trail.at(-1)];
  let deepest = 0;
  const place = (frames, left, width) => {
    const frame = frames.at(-1);
    const box = element("div", { className: "frame" }, width > 0.02 ? visible(frame.name) : "");
    Object.assign(box.style, {
      left: `${100 * left}%`, width: `${100 * width}%`,
      top: `${FRAME_HEIGHT * (frames.length - 1)}px`, background: colourOf(frame),
    });
    box.onclick = () => drawFrames(view, frames);
    addTip(box, () => `${visible(frame.name)}\n${time(frame.width)}, ` +
      `${percent(100 * frame.width / root.width)} of all`);
    view.append(box);
    deepest = Math.max(deepest, frames.length);
  };
  const placeChildren = (frames, left) => {
    for (const child of frames.at(-1).children ?? []) {
      const width = child.width / focus.width;
      if (width < NARROWEST_FRAME) break;
      place([...frames, child], left, width);
      placeChildren([...frames, child], left);
      left += width;
    }
  };
  view.replaceChildren();
  trail.forEach((_, depth) => place(trail.slice(0, depth + 1), 0, 1));
  placeChildren(trail, 0);
  view.style.height = `${FRAME_HEIGHT * deepest}px`;
}

function drawFlameGraph() {
  const root = { name: "all", children: report.flame };
  const view = element("div", { className: "flame" });
  const buttons = [["GPU time", "gpu_ns"], ["Host time", "host_ns"]]
    .filter(([, key]) => measure(root, key))
    .map(([label, key]) => element("button", {
      onclick: ({ target }) => {
        for (const button of buttons) button.ariaPressed = button === target;
        measure(root, key);
        drawFrames(view, [root]);
      },
    }, label));
  if (!buttons.length) return;
  buttons[0].click();
  section("Flame graph", buttons, [view],
    "Regions are green, code violet, kernels blue and communication orange. Click a frame to zoom.");
}

// ---- The page ----

function drawRegions() {
  const withHelpers = (row) => ({
    ...row, children: row.children?.map(withHelpers),
    ...Object.fromEntries(["gpu_ns.total", "gpu_ns.mean", "operations"].map((key) =>
      [key, row[`all_threads_${key}`] ?? row[key]])),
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
  hasOtherThreads && "Other GPU: work launched meanwhile by threads that were in no region.");

  const verdicts = [...report.regions, ...report.kernels].filter((row) => row.verdict).map((row) =>
    element("p", {}, element("b", {}, visible(row.name)), `: ${visible(row.verdict)}`));
  if (verdicts.length) section("Verdicts", [], verdicts);

  const builtIn = /^(host|event|gpu|gpu_span|other_threads_gpu|sync)_ns\.total$/;
  const parts = ["count", "total", "mean", "min", "max"];
  const counters = report.regions.flatMap((row) => Object.keys(row)
    .filter((key) => key.endsWith(".total") && !builtIn.test(key))
    .map((key) => key.slice(0, -".total".length))
    .map((counter) => Object.fromEntries([["name", `${row.name}: ${counter}`],
      ...parts.map((part) => [part, row[`${counter}.${part}`]])])));
  tableSection("Counters", counters,
    [["region: counter", "name"], ...parts.map((part) => [part, part, number])]);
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
    ...row, label: data.labels[index], children: row.regions?.map((each) => ({ ...each, label: each.name })),
    share: 100 * row["gpu_ns.total"] / (report.totals.kernel_ns || 1),
    grid: triple(row, "grid"), block: triple(row, "block"),
  }));
  const shape = [["grid", "grid"], ["block", "block"], ["shared", "shared_bytes", size]];
  const columns = [
    ["kernel", "label", visible], ...(data.by_shape ? shape : []),
    ["calls", "calls", number], ["total", "gpu_ns.total", time], ["share", "share", percent],
    ...["mean", "min", "p99", "max"].map((part) => [part, `gpu_ns.${part}`, time]),
  ];
  tableSection("Kernels", kernels.filter((row) => !row.communication), columns, "gpu_ns.total");
  tableSection("Communication kernels", kernels.filter((row) => row.communication), columns,
    "gpu_ns.total", "Their time includes waiting for other ranks.");
  tableSection("Copies and sets", report.transfers, [
    ["operation", "name"], ["calls", "calls", number], ["total", "gpu_ns.total", time],
    ["size", "bytes", size], ["bandwidth", "throughput", rate]], "gpu_ns.total");
}

function drawDevices() {
  const devices = report.devices.map((row) =>
    ({ ...row, name: `${row.id}: ${row.name}`,
       children: row.children?.map((each) => ({ ...each, name: `host in ${each.name}` })),
       idle_ns: isIdleUnknown(row) ? undefined : row.span_ns - row.busy_ns }));
  tableSection("Devices", devices, [
    ["device", "name"], ["busy", "busy_ns", time], ["idle", "idle_ns", time],
    ["for the host", "idle.host_ns", time], ["launching", "idle.launch_ns", time],
    ["queued", "idle.queued_ns", time], ["exposed communication", "communication.exposed_ns", time],
    ["span", "span_ns", time], ["busy/span", "utilization", percent],
    ["delay p50", "launch_delay_ns.p50", time], ["delay p99", "launch_delay_ns.p99", time],
  ], null, "Delay: from a kernel's launch to its start, time in the queue included.");
  tableSection("Host blocked", report.waits, [
    ["region", "name"], ["call", "call"], ["", "pageable", (yes) => yes ? "pageable memory" : ""],
    ["calls", "calls", number], ["blocked", "sync_ns", time]], "sync_ns");
  tableSection("Largest idle gaps", report.idle_gaps, [
    ["the host's region", "name"], ["idle", "idle_ns", time], ["at", "start_ns", time],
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
    ["communication", "communication_ns", time], ["run", "run_ns", time],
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
drawFigures();
drawNotes();
drawOpen();
drawFindings();
drawUtilisation();
drawFlameGraph();
drawProcesses();
drawRegions();
drawLines();
drawOperations();
drawDevices();
