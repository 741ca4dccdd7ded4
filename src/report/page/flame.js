// The flame graph.

const FRAME_HEIGHT = 22;
const NARROWEST_FRAME = 0.001;

function colourOf(frame) {
  const hash = hashOf(frame.name);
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
