// Tables that sort, fold and filter.

const ROWS_AT_FIRST = 25;
const ROWS_AT_A_TIME = 200;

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
      const isLong = shown + sum(level.map((row) => row.children?.length ?? 0)) > ROWS_AT_FIRST;
      for (const row of level) if (isLong || row.startsFolded) this.folded.add(row);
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
    const cells = this.columns.map(([, key, format = (text) => visible(text)]) => {
      const cell = element("td", {}, row[key] == null ? "\u2013" : format(row[key], row));
      if (key === "label") cell.className = "label";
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
