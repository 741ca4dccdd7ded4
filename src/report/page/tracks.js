// The timeline's data: tracks of slices, what to say about each, and where detail is left out.

// These are in the order of profi_slice_kind.
const [KERNEL, COPY, SET, COMMUNICATION, LAUNCH, WAIT, REGION] = Array(7).keys();
const MOST_ROWS = 64;

const texts = timeline.texts.map((text) => typeof text === "string" ? visible(text) : text);
const pathNames = (number) => number ? [...pathNames(texts[number][0]), texts[texts[number][1]]] : [];

// A time in the run, with the digits that tell apart two times that are `step` apart.
function instant(ns, step) {
  const unit = clamp(Math.floor(Math.log10(Math.max(Math.abs(ns), step, 1)) / 3), 0, 3);
  const digits = clamp(3 * unit - Math.floor(Math.log10(step)), 0, 3 * unit);
  return `${(ns / 1000 ** unit).toFixed(digits)} ${["ns", "\u00b5s", "ms", "s"][unit]}`;
}

function readSlice(track, start, [, ns, kind, open, name, path, line, ...more]) {
  const slice = { track, start, end: start + ns, kind, open, path, line, more, name: texts[name] };
  if (kind === LAUNCH) slice.name = `launch of ${slice.name || (open ? "work" : "a graph")}`;
  if (kind === WAIT) slice.name ||= "wait for the GPU";
  if (open) slice.name += " (open)";
  if (kind < LAUNCH && more[0]) slice.launch = { track: timeline.tracks[more[0] - 1], at: start - more[1] };
  return slice;
}

// Puts each slice in the first row that is free. Outer regions come first, so this nests them.
function arrange(track) {
  let start = 0;
  track.rows = [[]];
  track.tooDeep = 0;
  for (const fields of track.slices) {
    const slice = readSlice(track, start += fields[0], fields);
    slice.row = track.rows.findIndex((row) => !row.length || row.at(-1).end <= start);
    if (slice.row < 0 && track.rows.length < MOST_ROWS) slice.row = track.rows.push([]) - 1;
    if (slice.row < 0) track.tooDeep++;
    else track.rows[slice.row].push(slice);
  }
  const isStream = track.kind === "stream";
  const owner = isStream ? `Stream ${track.stream}` : `Thread ${track.owner}`;
  const named = track.title ? `${visible(track.title)} (${owner})` : owner;
  track.label = isStream ? `GPU ${track.owner} \u00b7 ${named}` : named;
  track.sublabel = { calls: "CUDA calls", ranges: "ranges" }[track.kind];
}

// In each process the streams come first, so that they are in view however deep the regions are.
function tracksInOrder() {
  const kinds = ["regions", "ranges", "calls"];
  timeline.tracks.forEach(arrange);
  return [...timeline.tracks].sort((a, b) => a.process - b.process ||
    (b.kind === "stream") - (a.kind === "stream") || a.owner - b.owner || a.stream - b.stream ||
    kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

// The index of a row's first slice that ends at this time or later.
function firstFrom(row, ns) {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (row[middle].end < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The periods in which short slices may be missing.
function thinnedPeriods() {
  if (!timeline.left_out) return [];
  const { times_ns, reach_ns } = timeline;
  return [-Infinity, ...times_ns]
    .map((at, index) => ({ start: at + reach_ns, end: (times_ns[index] ?? Infinity) - reach_ns }))
    .filter(({ start, end }) => start < end);
}

function describeSlice({ name, start, end, kind, open, path, line, more, launch }) {
  const ns = end - start;
  const around = pathNames(path).slice(0, kind === REGION ? -1 : undefined);
  const isKernel = kind === KERNEL || kind === COMMUNICATION;
  const bytes = (kind === COPY || kind === SET) && more[2];
  return [
    name,
    `${kind === WAIT ? "blocked for " : ""}${time(ns)}${open ? " so far" : ""}, ` +
      `from ${instant(start, Math.max(ns / 10, 1))}`,
    isKernel && `grid (${more.slice(2, 5)}), block (${more.slice(5)})`,
    bytes && size(bytes) + (ns ? ` at ${rate(1e9 * bytes / ns)}` : ""),
    kind === REGION && more[0] && `launched ${time(more[0])} of GPU work`,
    kind === REGION && more[1] && `other threads launched ${time(more[1])} of GPU work meanwhile`,
    launch && launch.at <= start && `launched ${time(start - launch.at)} earlier, by ${launch.track.label}`,
    around.length && `in ${around.length > 6 ? "\u2026 \u203a " : ""}${around.slice(-6).join(" \u203a ")}`,
    texts[line] && `at ${texts[line]}`,
  ].filter(Boolean).join("\n");
}

function describeOmissions(tracks) {
  const tooDeep = sum(tracks.map((track) => track.tooDeep));
  return [
    timeline.left_out && `To keep this file small, ${number(timeline.left_out)} slices are left out. ` +
      "Detail is whole near where the findings and the largest gaps begin and end. " +
      "Hatched periods have only the slices of " +
      `${time(timeline.least_ns)} or more, over grey bars that show how busy each track was. ` +
      "For another period in full, use gpuprof report --from and --to.",
    timeline.without_track && `${number(timeline.without_track)} slices are not drawn, ` +
      "since there are too many processes, threads or streams.",
    tooDeep && `${number(tooDeep)} slices are not drawn, since a track has at most ${MOST_ROWS} rows.`,
  ].filter(Boolean).join(" ");
}
