// Paints a Timeline on its canvas, which holds only what is in view.

const RULER_HEIGHT = 38;
const ROW_HEIGHT = 18;
const TRACK_GAP = 6;
const MOST_ARROWS = 200;

// Hues and saturations, by kind of slice.
const TINTS = [[200, 80], [262, 70], [292, 45], [24, 90], [215, 14], [350, 80], [120, 38]];
const KIND_NAMES = ["kernel", "copy", "set", "communication", "launch", "host blocked", "region"];

function tint(kind, hash) {
  const [hue, saturation] = TINTS[kind];
  const spread = kind === REGION ? 56 : kind === KERNEL ? 28 : 6;
  return `hsl(${hue + hash % spread} ${saturation}% ${64 + hash % 13}%)`;
}

class Painter {
  constructor(view) {
    const { canvas } = view;
    canvas.width = Math.round(view.width * devicePixelRatio);
    canvas.height = Math.round(view.height * devicePixelRatio);
    const style = getComputedStyle(canvas);
    this.view = view;
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
  }

  box(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.pen, { fillStyle: colour, globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  text(colour, text, x, y, room = Infinity) {
    let shown = text;
    for (let width, length = text.length; length > 0 && (width = this.pen.measureText(shown).width) > room;) {
      length = Math.min(length - 1, Math.floor(length * room / width));
      shown = length > 1 ? `${text.slice(0, length)}\u2026` : "";
    }
    this.pen.fillStyle = colour;
    this.pen.fillText(shown, x, y);
  }

  // The left edge and the width of the part of a period that is in view.
  extent({ start, end }) {
    const [left, right] = [start, end].map((ns) => clamp(this.view.xOf(ns), this.view.left, this.view.width));
    return [left, right - left];
  }

  touches({ start, end }) {
    return end >= this.view.start && start <= this.view.end;
  }

  // Slices that share a pixel are drawn as one, which is as pale as the pixel is empty.
  row(slices, y) {
    const { view } = this;
    let pixel = null;
    const flush = () => {
      if (pixel) this.box(pixel.colour, pixel.x, y, 1, ROW_HEIGHT - 1, clamp(0.3 + pixel.filled, 0, 1));
      pixel = null;
    };
    for (let at = firstFrom(slices, view.start); slices[at]?.start <= view.end; at++) {
      const slice = slices[at];
      const [x, width] = this.extent(slice);
      const isMatch = !view.search || slice.name.toLowerCase().includes(view.search);
      const colour = isMatch ? (slice.colour ??= tint(slice.kind, hashOf(slice.name))) : "#8884";
      if (width >= 1 || pixel?.x !== Math.floor(x)) flush();
      if (width < 1) {
        pixel ??= { x: Math.floor(x), filled: 0, widest: -1, colour };
        pixel.filled += width;
        if (isMatch && width > pixel.widest) Object.assign(pixel, { colour, widest: width });
        continue;
      }
      this.box(colour, x, y, width > 4 ? width - 0.5 : width, ROW_HEIGHT - 1);
      if (width > 28 && isMatch) this.text("#14181f", slice.name, x + 4, y + ROW_HEIGHT / 2, width - 7);
    }
    flush();
  }

  hatch(period) {
    const { pen, view } = this;
    const [left, width] = this.extent(period);
    pen.save();
    pen.beginPath();
    pen.rect(left, RULER_HEIGHT, width, view.height);
    pen.clip();
    pen.beginPath();
    for (let x = left - left % 9; x < left + width + view.height; x += 9) {
      pen.moveTo(x, 0);
      pen.lineTo(x - view.height, view.height);
    }
    pen.strokeStyle = this.colour("line");
    pen.stroke();
    pen.restore();
  }

  busyBars(track, period, y) {
    const { start_ns, bin_ns } = timeline;
    const colour = this.colour("faint");
    const first = Math.max(Math.floor((Math.max(period.start, this.view.start) - start_ns) / bin_ns), 0);
    for (let bin = first; bin < track.percent.length; bin++) {
      const start = Math.max(start_ns + bin * bin_ns, period.start);
      const end = Math.min(start_ns + (bin + 1) * bin_ns, period.end);
      if (start >= end || start > this.view.end) break;
      const [x, width] = this.extent({ start, end });
      const height = Math.ceil(track.percent[bin] / 100 * (ROW_HEIGHT - 1));
      const left = Math.round(x);
      this.box(colour, left, y + ROW_HEIGHT - 1 - height, Math.round(x + width) - left, height, 0.45);
    }
  }

  track(track, thinned) {
    const { view } = this;
    const y = view.yOf(track, 0);
    const rows = view.rowsOf(track);
    if (y + rows.length * ROW_HEIGHT < 0 || y - 2 * ROW_HEIGHT > view.height) return;
    if (track.beginsProcess) {
      this.box(this.colour("page"), 0, y - ROW_HEIGHT - TRACK_GAP / 2, view.width, ROW_HEIGHT);
      this.text(this.colour("ink"), visible(track.program), 4, y - (ROW_HEIGHT + TRACK_GAP) / 2, view.width);
    }
    this.box(this.colour("line"), track.continues ? view.left : 0, y - TRACK_GAP / 2, view.width, 1);
    const twig = track.rows.length > 1 ? (track.folded ? "\u25b8" : "\u25be") : "";
    const label = track.continues ? track.sublabel : track.label + (track.sublabel ? `: ${track.sublabel}` : "");
    const labelY = clamp(RULER_HEIGHT, y, y + (rows.length - 1) * ROW_HEIGHT) + ROW_HEIGHT / 2;
    this.text(this.colour("faint"), twig, 0, labelY);
    this.text(this.colour(track.continues ? "faint" : "ink"), label, 11, labelY, view.left - 15);
    for (const period of thinned) this.busyBars(track, period, y);
    rows.forEach((row, index) => this.row(row, y + index * ROW_HEIGHT));
  }

  // Outlines a slice, and joins a launch to its operations.
  emphasis(slice) {
    const { pen, view } = this;
    const middle = (track, row) => view.yOf(track, row) + ROW_HEIGHT / 2;
    const [x, width] = this.extent(slice);
    pen.save();
    pen.beginPath();
    pen.rect(view.left, 0, view.width, view.height);
    pen.clip();
    pen.strokeStyle = this.colour("ink");
    if (this.touches(slice)) pen.strokeRect(x, view.yOf(slice.track, slice.row), width, ROW_HEIGHT - 1);
    const operations = slice.kind !== LAUNCH ? [slice] : (slice.operations ??= view.tracks
      .flatMap((track) => track.kind === "stream" ? track.rows.flat() : [])
      .filter(({ launch }) => launch?.track === slice.track && launch.at === slice.start));
    pen.beginPath();
    for (const { launch, track, row, start } of operations.filter((each) => each.launch).slice(0, MOST_ARROWS)) {
      pen.moveTo(view.xOf(launch.at), middle(launch.track, 0));
      pen.lineTo(view.xOf(start), middle(track, row));
    }
    pen.stroke();
    pen.restore();
  }

  ruler() {
    const { view } = this;
    const least = (view.end - view.start) * 105 / (view.width - view.left);
    const power = 10 ** Math.max(Math.floor(Math.log10(least)), 0);
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    this.box(this.colour("card"), 0, 0, view.width, RULER_HEIGHT);
    this.text(this.colour("faint"), `${time(view.end - view.start)} in view`, 0, 9, view.left);
    for (let index = 0, first = Math.ceil(view.start / step); index < 40; index++) {
      const ns = (first + index) * step;
      if (ns > view.end) break;
      this.box(this.colour("faint"), Math.round(view.xOf(ns)), 2, 1, 14, 0.6);
      const [label, x] = [instant(ns, step), view.xOf(ns) + 4];
      if (x + this.pen.measureText(label).width <= view.width) this.text(this.colour("faint"), label, x, 9);
    }
  }

  // A period's bar under the ruler. The chosen one also tints the tracks.
  mark(mark, isChosen) {
    if (!this.touches(mark)) return;
    const [x, width] = this.extent(mark);
    const colour = this.colour("mark");
    this.box(colour, x, 20, Math.max(width, 2), 15, isChosen ? 1 : 0.55);
    const label = `${mark.text}: ${time(mark.end - mark.start)}`;
    const needed = this.pen.measureText(label).width + 8;
    if (width >= needed) this.text("#14181f", label, x + 4, 28);
    else if (isChosen)
      this.text(this.colour("ink"), label, x + width + needed < this.view.width ? x + width + 6 : x - needed, 28);
    if (!isChosen) return;
    this.box(colour, x, 35, width, this.view.height, 0.12);
    for (const edge of [x, x + width]) this.box(colour, edge - 0.5, 35, 1, this.view.height);
  }

  paint() {
    const { view } = this;
    const thinned = view.thinned.filter((period) => this.touches(period));
    for (const period of thinned) this.hatch(period);
    for (const track of view.tracks) this.track(track, thinned);
    for (const slice of new Set([view.selected, view.hovered])) if (slice) this.emphasis(slice);
    this.ruler();
    for (const mark of view.marks) this.mark(mark, false);
    if (view.chosen) this.mark(view.chosen, true);
  }
}
