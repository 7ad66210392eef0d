// The run, as the updates so far add up to it.

// A move in flight is shown as a node that has nothing yet.
const IN_FLIGHT = { status: "running", label: "running", score: null, parts: [], files: [], plan: "", error: "", output: "" };

const run = {
  ...JSON.parse(element("settings").textContent),
  state: null,
  finished: [], // In the order they finished.
  nodes: [], // Those and the moves in flight, parents first.
  byId: new Map(),

  // An update holds the last nodes of `state.count`. Returns false if some before them were missed.
  absorb({ state, nodes }) {
    const known = this.finished.length - (state.count - nodes.length);
    if (known < 0) return false;
    for (const node of nodes.slice(known)) this.finished.push(node);
    this.state = state;
    return true;
  },

  link() {
    const moves = this.state.moves.map((move) => ({ ...IN_FLIGHT, ...move }));
    this.nodes = [...this.finished, ...moves].sort((a, b) => a.id - b.id);
    this.byId = new Map(this.nodes.map((node) => [node.id, node]));
    for (const node of this.nodes) {
      node.parent = this.byId.get(node.parents[0]);
      node.children = [];
      for (const id of node.parents) this.byId.get(id)?.children.push(node);
    }
    this.best = this.byId.get(this.state.best);
    this.weights = new Map(this.state.members);
    this.winning = new Set();
    for (let node = this.best; node; node = node.parent) this.winning.add(node);
    // Colour follows rank, from 0 (worst) to 1, so that one wild score cannot wash out the others.
    const working = this.finished.filter((node) => node.score !== null);
    const scores = [...new Set(working.map((node) => node.score))].sort((a, b) => (this.better(a, b) ? 1 : -1));
    const ranks = new Map(scores.map((score, place) => [score, scores.length > 1 ? place / (scores.length - 1) : 1]));
    for (const node of working) node.rank = ranks.get(node.score);
  },

  better(score, other) {
    return this.maximize ? score > other : score < other;
  },
};

// What the reader has chosen. It names nodes by id, so it outlasts any update.
const chosen = {
  id: null,
  matches: null, // The nodes that pass the search and the filter; null when neither is set.
  get node() { return run.byId.get(this.id); },
  passes(node) { return !this.matches || this.matches.has(node); },
};

// The updates written in this page. The last may be torn, if the page was read while it grew.
function storedUpdates() {
  return [...document.querySelectorAll("script.update")].flatMap((script) => {
    script.remove();
    try {
      return [JSON.parse(script.textContent)];
    } catch {
      return [];
    }
  });
}
