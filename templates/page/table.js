// The nodes as a sortable table. Only the rows in view exist.

const ROW = 32;
const tokensOf = ({ tokens }) => tokens && tokens[0] + tokens[2];
// `value` is what a column sorts by. A column that no node has a value for is left out.
const COLUMNS = [
  { name: "Node", width: "74px", value: (node) => Number(node.id), show: (node) => [markOf(node), node.id] },
  { name: "Operator", width: "92px", value: (node) => node.operator },
  { name: "Score", width: "80px", value: (node) => node.rank, show: (node) => node.label, down: true, always: true },
  { name: "Gain", width: "80px", value: (node) => node.gain?.[0], show: gainCell, down: true },
  { name: "Ran", width: "64px", value: (node) => node.seconds, show: (node) => duration(node.seconds), down: true },
  { name: "Tokens", width: "66px", value: tokensOf, show: (node) => whole(tokensOf(node)), down: true },
  { name: "Cost", width: "70px", value: (node) => node.cost || null, show: (node) => dollars(node.cost), down: true },
  { name: "Plan or error", width: "minmax(150px, 1fr)", value: gist },
];

const has = (value) => value !== null && value !== undefined;

function cellOf(node, { value, show = value, always }) {
  return html("span", { role: "cell" }, (always || has(value(node))) && show(node));
}

function gainCell({ gain: [amount, , beyondNoise], gained }) {
  return html(beyondNoise ? "b" : "span", { class: beyondNoise ? "" : "quiet", title: gained.slice(1).join(" ") }, signed(amount));
}

class Table {
  column = COLUMNS[2];
  down = true;
  rows = [];

  constructor(frame) {
    Object.assign(this, { frame, head: frame.firstElementChild, body: frame.lastElementChild });
    frame.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(frame);
  }

  show() {
    if (this.frame.hidden) return;
    const order = ([a], [b]) => has(b) - has(a) || (a > b ? 1 : a < b ? -1 : 0) * (this.down ? -1 : 1);
    this.rows = run.nodes.filter((node) => chosen.passes(node)).map((node) => [this.column.value(node), node]).sort(order).map(([, node]) => node);
    this.columns = COLUMNS.filter(({ value, always }) => always || run.nodes.some((node) => has(value(node))));
    this.frame.style.setProperty("--columns", this.columns.map(({ width }) => width).join(" "));
    refill(this.head, this.columns.map((column) => {
      const sorted = column !== this.column ? "none" : this.down ? "descending" : "ascending";
      return html("span", { role: "columnheader", "aria-sort": sorted }, button(column.name, () => this.sortBy(column)));
    }));
    this.draw();
  }

  sortBy(column) {
    this.down = column === this.column ? !this.down : Boolean(column.down);
    this.column = column;
    this.show();
    this.head.querySelector(':not([aria-sort="none"]) > button').focus();
  }

  draw() {
    if (this.frame.hidden) return;
    this.body.style.height = `${this.rows.length * ROW}px`;
    const first = Math.max(0, Math.floor(this.frame.scrollTop / ROW) - 10);
    refill(this.body, this.rows.slice(first, first + this.frame.clientHeight / ROW + 20).map((node, index) => {
      const row = { role: "row", "data-id": node.id, "aria-selected": node === chosen.node, style: `top: ${(first + index) * ROW}px` };
      return html("div", { ...row, click: (event) => pick(run.byId.get(node.id), event) }, this.columns.map((column) => cellOf(node, column)));
    }));
  }

  reveal(node) {
    const place = this.rows.indexOf(node);
    if (place >= 0) this.frame.scrollTop = clamp(this.frame.scrollTop, (place + 2) * ROW - this.frame.clientHeight, place * ROW);
    this.draw();
  }

  beside(node, step) {
    return this.rows[this.rows.indexOf(node) + step];
  }
}
