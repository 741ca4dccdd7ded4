// Runs after the page's own script, and tells the tests what the page shows, and where.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const sectionOf = (title) => all("section").find((each) => each.querySelector("h2").textContent === title);
const rowsOf = (section) => all("tr", section).slice(1).map((row) => all("td", row).map((cell) => cell.textContent));
const frames = () => all(".frame").map((frame) => [frame.textContent, parseFloat(frame.style.width)]);

const look = () => ({
  title: document.title,
  elements: all("*").length,
  injected: all("#injected").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  notes: all(".note").map((note) => note.textContent),
  tables: Object.fromEntries(all("h2").map(({ textContent }) => [textContent, rowsOf(sectionOf(textContent))])),
  order: all("h2").map((title) => title.textContent),
  findings: all(".finding").map((finding) => finding.textContent),
  charts: all("svg").length,
  frames: frames(),
  tracks: (timelineView?.tracks ?? []).map((track) => [track.label, track.kind]),
});

// The middle of the first element whose text begins so, once it has been scrolled into view.
function pointOf(title, selector, text) {
  const found = all(selector, sectionOf(title)).find((each) => each.textContent.startsWith(text));
  found.scrollIntoView({ block: "center" });
  const { x, y, width, height } = found.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

const slices = () => timelineView.tracks.flatMap((track) => track.rows.flat());

function pointOfSlice(name, index) {
  const view = timelineView;
  const { start, end, track, row } = slices().filter((slice) => slice.name === name)[index];
  view.canvas.scrollIntoView({ block: "center" });
  const { x, y } = view.canvas.getBoundingClientRect();
  return [x + view.xOf((start + end) / 2), y + view.yOf(track, row) + ROW_HEIGHT / 2];
}

function colourAt([x, y]) {
  const { canvas } = timelineView;
  const corner = canvas.getBoundingClientRect();
  return [...canvas.getContext("2d").getImageData(x - corner.x, y - corner.y - 7, 1, 1).data];
}
