// Runs after the page's own script: uses the page as a person would, and writes down what it shows.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const sectionOf = (title) => all("section").find((each) => each.querySelector("h2").textContent === title);
const rowsOf = (section) => all("tr", section).slice(1).map((row) => all("td", row).map((cell) => cell.textContent));
const frames = () => all(".frame").map((frame) => [frame.textContent, parseFloat(frame.style.width)]);

const seen = {
  title: document.title,
  elements: all("*").length,
  injected: all("#injected").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  notes: all(".note").map((note) => note.textContent),
  tables: Object.fromEntries(all("h2").map(({ textContent }) => [textContent, rowsOf(sectionOf(textContent))])),
  findings: all(".finding").map((finding) => finding.textContent),
  charts: all("svg").length,
  timeline,
  frames: frames(),
};
all(".frame").find((frame) => frame.textContent === "forward")?.click();
seen.zoomed = frames();
const kernels = sectionOf("Kernels");
if (kernels) {
  all("th", kernels)[1].click();
  seen.byCalls = rowsOf(kernels);
}
const search = sectionOf("Regions")?.querySelector("input");
if (search) {
  search.value = "FORWARD";
  search.oninput();
  seen.found = rowsOf(sectionOf("Regions"));
}
document.body.replaceChildren(element("pre", {}, JSON.stringify(seen)));
