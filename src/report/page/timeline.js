// The timeline: what is in view, and how the mouse, the buttons and the keys change that.

const TALLEST_VIEW = 520;
const SHORTEST_VIEW_NS = 100;
const NEAR_PIXELS = 3;

let timelineView = null;

// A mark is a period with a text.
function timelineLink(text, mark) {
  if (!timeline.tracks.length) return "";
  const onclick = () => {
    timelineView.choose(mark);
    timelineView.scroller.closest("section").scrollIntoView({ block: "nearest" });
    timelineView.scroller.focus({ preventScroll: true });
  };
  return element("button", { className: "link", onclick }, text);
}

class Timeline {
  constructor() {
    const { utilization } = timeline;
    this.tracks = tracksInOrder();
    this.thinned = thinnedPeriods();
    this.marks = report.findings.flatMap(({ start_ns, end_ns }, index) =>
      end_ns === undefined ? [] : [{ start: start_ns, end: end_ns, text: `Finding ${index + 1}` }]);
    this.gpuSpan = utilization && {
      start: utilization.start_ns,
      end: utilization.start_ns + utilization.bin_ns * utilization.devices[0].busy_ns.length,
    };
    const start = Math.min(timeline.start_ns, this.gpuSpan?.start ?? Infinity);
    this.whole = { start, end: Math.max(timeline.end_ns, this.gpuSpan?.end ?? 0, start + SHORTEST_VIEW_NS) };
    this.canvas = element("canvas", {});
    this.sheet = element("div", {}, this.canvas);
    this.scroller = element("div", { className: "tracks", tabIndex: 0, ariaLabel: "Timeline" }, this.sheet);
    this.details = element("p", { className: "details", hidden: true, ariaLive: "polite" });
    this.window = element("div", { className: "window" });
    this.listen();
  }

  rowsOf(track) {
    return track.folded ? track.rows.slice(0, 1) : track.rows;
  }

  xOf(ns) {
    return this.left + (ns - this.start) / (this.end - this.start) * (this.width - this.left);
  }

  timeAt(x) {
    return this.start + (x - this.left) / (this.width - this.left) * (this.end - this.start);
  }

  yOf(track, row) {
    return track.top + (track.folded ? 0 : row) * ROW_HEIGHT - this.scroller.scrollTop;
  }

  layOut() {
    const hasSeveral = this.tracks[0].process !== this.tracks.at(-1).process;
    let top = RULER_HEIGHT + TRACK_GAP / 2;
    this.tracks.forEach((track, index) => {
      const before = this.tracks[index - 1];
      const isSameProcess = before?.process === track.process;
      track.beginsProcess = hasSeveral && !isSameProcess;
      track.continues = isSameProcess && before.label === track.label;
      track.top = top += track.beginsProcess ? ROW_HEIGHT : 0;
      top += this.rowsOf(track).length * ROW_HEIGHT + TRACK_GAP;
    });
    this.height = Math.min(top, TALLEST_VIEW);
    this.sheet.style.height = `${top}px`;
    this.scroller.style.height = this.canvas.style.height = `${this.height}px`;
    this.width = Math.max(this.scroller.clientWidth, 200);
    this.left = Math.round(clamp(this.width / 4, 80, 170));
    this.scroller.parentElement.style.setProperty("--labels", `${this.left}px`);
    this.paint();
  }

  paint() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      new Painter(this).paint();
      if (!this.gpuSpan) return;
      const [from, to] = [this.start, this.end].map((ns) =>
        100 * clamp((ns - this.gpuSpan.start) / (this.gpuSpan.end - this.gpuSpan.start), 0, 1));
      Object.assign(this.window.style, { left: `${from}%`, width: `${to - from}%` });
    });
  }

  // `margin` is a share of the period, added on each side.
  show({ start, end }, margin = 0) {
    const ns = clamp((end - start) * (1 + 2 * margin), SHORTEST_VIEW_NS, this.whole.end - this.whole.start);
    this.start = clamp((start + end - ns) / 2, this.whole.start, this.whole.end - ns);
    this.end = this.start + ns;
    this.paint();
  }

  // If much of the period's GPU work is left out, this shows its start, where detail is whole.
  choose(mark) {
    const { start_ns, bin_ns, reach_ns } = timeline;
    const hidesWork = (period) => this.tracks.some((track) => track.kind === "stream" && track.percent
      .some((share, bin) => share && start_ns + bin * bin_ns >= Math.max(period.start, mark.start) &&
        start_ns + (bin + 1) * bin_ns <= Math.min(period.end, mark.end)));
    const hasDetail = reach_ns && timeline.times_ns.includes(mark.start);
    this.chosen = mark;
    if (hasDetail && this.thinned.some(hidesWork))
      this.show({ start: mark.start, end: mark.start + reach_ns / 4 }, 0.1);
    else this.show(mark, 1);
  }

  zoom(factor, at = (this.start + this.end) / 2) {
    const by = Math.max(factor, SHORTEST_VIEW_NS / (this.end - this.start));
    this.show({ start: at - (at - this.start) * by, end: at + (this.end - at) * by });
  }

  pan(share) {
    const ns = share * (this.end - this.start);
    this.show({ start: this.start + ns, end: this.end + ns });
  }

  select(slice) {
    this.selected = slice;
    this.details.hidden = !slice;
    this.details.textContent = slice ? describeSlice(slice) : "";
    this.paint();
  }

  // What lies under the pointer.
  find({ offsetX: x, offsetY: y }) {
    const [from, at, to] = [x - NEAR_PIXELS, x, x + NEAR_PIXELS].map((each) => this.timeAt(each));
    if (y < RULER_HEIGHT) return { at, mark: this.marks.find(({ start, end }) => start <= to && end >= from) };
    const track = this.tracks.findLast((each) => this.yOf(each, 0) <= y);
    if (!track || x < this.left) return { labelled: track };
    const row = this.rowsOf(track)[Math.floor((y - this.yOf(track, 0)) / ROW_HEIGHT)] ?? [];
    const next = firstFrom(row, at);
    const distance = ({ start, end }) => Math.max(start - at, at - end, 0);
    const near = [row[next - 1], row[next]].filter(Boolean).sort((a, b) => distance(a) - distance(b));
    return { at, track, slice: near.find((slice) => distance(slice) <= to - at) };
  }

  describe({ at, mark, labelled, track, slice }) {
    if (slice) return describeSlice(slice);
    if (mark) return `${mark.text}: click to zoom to it`;
    if (labelled) return `${labelled.label}\n${visible(labelled.program)}`;
    if (!track || !this.thinned.some(({ start, end }) => start <= at && at <= end)) return "";
    const share = track.percent[Math.floor((at - timeline.start_ns) / timeline.bin_ns)] ?? 0;
    return `Slices shorter than ${time(timeline.least_ns)} are left out here.\n` +
      `This track was taken for ${share}% of these ${time(timeline.bin_ns)}.`;
  }

  // A drag pans. On the ruler, or with Shift, it measures a period and then zooms to it.
  drag(event) {
    const { press } = this;
    const x = event.offsetX;
    if (!(press.moved ||= Math.abs(x - press.x) > NEAR_PIXELS)) return;
    if (press.measures) {
      const [start, end] = [press.at, this.timeAt(x)].sort((a, b) => a - b);
      this.chosen = { start, end, text: "Selection" };
      this.paint();
    } else {
      this.pan((press.at - this.timeAt(x)) / (this.end - this.start));
    }
  }

  release(event) {
    const { press } = this;
    this.press = null;
    if (press?.moved && press.measures) this.show(this.chosen, 0.05);
    if (!press || press.moved) return;
    const { mark, labelled, slice } = this.find(event);
    if (mark) return this.choose(mark);
    if (!labelled) return this.select(slice);
    labelled.folded = !labelled.folded;
    this.layOut();
  }

  onKey(event) {
    const at = this.pointerX >= this.left ? this.timeAt(this.pointerX) : undefined;
    const actions = [
      [["w", "+", "="], () => this.zoom(1 / 1.5, at)], [["s", "-"], () => this.zoom(1.5, at)],
      [["a", "arrowleft"], () => this.pan(-0.2)], [["d", "arrowright"], () => this.pan(0.2)],
      [["f"], () => this.selected && this.show(this.selected, 0.2)], [["0"], () => this.show(this.whole)],
      [["escape"], () => this.select(this.chosen = null)],
    ];
    const [, act] = actions.find(([keys]) => keys.includes(event.key.toLowerCase())) ?? [];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    tip.hidden = true;
    act();
  }

  // The plain wheel is left to scroll the page.
  onWheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey)
      this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(Math.max(event.offsetX, this.left)));
    else if (sideways) this.pan(sideways / this.width);
    else return;
    event.preventDefault();
  }

  listen() {
    const { canvas, scroller } = this;
    const hover = (slice) => {
      if (slice !== this.hovered) this.paint();
      this.hovered = slice;
    };
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      const measures = event.shiftKey || event.offsetY < RULER_HEIGHT;
      this.press = { x: event.offsetX, at: this.timeAt(event.offsetX), measures };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.pointerX = event.offsetX;
      if (this.press) this.drag(event);
      else hover(this.find(event).slice);
    };
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = () => (this.press = null);
    canvas.onpointerleave = () => hover(this.pointerX = undefined);
    canvas.ondblclick = () => this.selected && this.show(this.selected, 0.2);
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    addTip(canvas, (event) => this.press?.moved ? "" : this.describe(this.find(event)));
    addEventListener("keydown", (event) => {
      if (event.target === scroller || (canvas.matches(":hover") && !event.target.matches("input")))
        this.onKey(event);
    });
    scroller.onscroll = () => this.paint();
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.paint();
    new ResizeObserver(() => this.layOut()).observe(scroller);
  }
}

// ---- The devices' utilisation, which also shows and moves the period in view ----

function utilisationChart({ busy_ns, compute_ns }, view) {
  const { start_ns, bin_ns } = timeline.utilization;
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const share = (ns) => 100 * ns / bin_ns;
  const area = (series) =>
    `M0 100${series.map((ns) => `V${(100 - share(ns)).toFixed(1)}h1`).join("")}V100z`;
  const svg = shape("svg", { viewBox: `0 0 ${busy_ns.length} 100`, preserveAspectRatio: "none" });
  svg.append(shape("path", { class: "communication", d: area(busy_ns) }),
    shape("path", { class: "compute", d: area(compute_ns) }));
  const binAt = (event) => {
    const { left, width } = svg.getBoundingClientRect();
    return clamp(Math.floor((event.clientX - left) / width * busy_ns.length), 0, busy_ns.length - 1);
  };
  addTip(svg, (event) => {
    const at = binAt(event);
    return `at ${instant(start_ns + at * bin_ns, bin_ns)}\nbusy ${percent(share(busy_ns[at]))}, ` +
      `communication alone ${percent(share(busy_ns[at] - compute_ns[at]))}`;
  });
  svg.onpointerdown = svg.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    const at = start_ns + (binAt(event) + 0.5) * bin_ns;
    const half = Math.min(view.end - view.start, bin_ns * busy_ns.length / 5) / 2;
    view.show({ start: at - half, end: at + half });
  };
  return svg;
}

function overview(view) {
  if (!timeline.utilization) return "";
  const series = new Map(timeline.utilization.devices.map((each) => [each.id, each]));
  return element("div", { className: "overview" }, element("div", {},
    ...report.devices.filter(({ id }) => series.has(id)).flatMap(({ id, name }) => [
      element("span", { title: visible(name) }, `GPU ${id} busy`), utilisationChart(series.get(id), view)]),
    element("div", { className: "over" }, view.window)));
}

function drawTimeline() {
  if (!timeline.tracks.length) return;
  const view = timelineView = new Timeline();
  const button = (text, title, onclick) => element("button", { title, ariaLabel: title, onclick }, text);
  const search = element("input", { type: "search", placeholder: "Highlight", ariaLabel: "Highlight" });
  search.oninput = () => {
    view.search = search.value.toLowerCase();
    view.paint();
  };
  const kinds = new Set(view.tracks.flatMap((track) => track.slices.map((fields) => fields[2])));
  const keys = [...kinds].sort().map((kind) =>
    element("span", { className: "key", style: `--tint: ${tint(kind, 0)}` }, KIND_NAMES[kind]));
  if (kinds.has(COMMUNICATION)) keys.push("In a GPU's busy chart, orange is communication alone.");
  const omissions = describeOmissions(view.tracks);
  section("Timeline", [
    search, button("\u2212", "Zoom out", () => view.zoom(2)), button("+", "Zoom in", () => view.zoom(0.5)),
    button("\u2190", "Earlier", () => view.pan(-0.5)), button("\u2192", "Later", () => view.pan(0.5)),
    view.gpuSpan ? button("GPU work", "GPU work", () => view.show(view.gpuSpan)) : "",
    button("Whole run", "Whole run", () => view.show(view.whole)),
  ], [
    overview(view), view.scroller, element("div", { className: "keys" }, ...keys), view.details,
    omissions && element("p", { className: "note" }, omissions),
  ], "Drag, or A and D, to pan. Ctrl + wheel, or W and S, to zoom. Drag on the ruler to measure a period. " +
    "Click a slice for its details and its launch; double-click to zoom to it.");
  view.show(report.open.length ? view.whole : view.gpuSpan ?? view.whole);
  view.layOut();
}
