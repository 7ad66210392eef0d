// Draws the nodes and their edges.

const COLUMN = 76;
const ROW = 108;
const FOOT = 56; // Edges leave from under a node's labels.
// From pale yellow to deep blue. Lightness falls all the way, so the order needs no colour vision.
// The dark theme runs it backwards, so that in both the best nodes stand out most.
const RAMP = ["#f6efb4", "#a5dbb2", "#45b1c2", "#2a6fbb"];
const SHAPES = {
  ok: "M-15 0a15 15 0 1 0 30 0a15 15 0 1 0-30 0",
  buggy: "M0-18 18 0 0 18-18 0Z",
  pruned: "M-13-13H13V13H-13Z",
};

// Gives each working node a `rank` from 0 (worst) to 1. One wild score cannot wash out the others.
function rank(nodes, maximize) {
  const working = nodes.filter((node) => node.score !== null);
  const scores = [...new Set(working.map((node) => node.score))].sort((a, b) => (maximize ? a - b : b - a));
  const ranks = new Map(scores.map((score, place) => [score, scores.length > 1 ? place / (scores.length - 1) : 1]));
  for (const node of working) node.rank = ranks.get(node.score);
}

function colour(rank) {
  const place = rank * (RAMP.length - 1);
  const low = Math.min(Math.floor(place), RAMP.length - 2);
  return `color-mix(in oklab, ${RAMP[low]}, ${RAMP[low + 1]} ${(100 * (place - low)).toFixed(1)}%)`;
}

// Gives each node its `x` and `y`, and returns their bounds. A wide tree gets taller rows, to fill the frame.
function place(nodes, frame) {
  layOut(nodes);
  let [left, right, depth] = [0, 0, 0];
  for (const node of nodes) {
    node.x = node.column * COLUMN;
    [left, right, depth] = [Math.min(left, node.x), Math.max(right, node.x), Math.max(depth, node.depth)];
  }
  const { width, height } = frame.getBoundingClientRect();
  const row = Math.max(ROW, ((right - left) * (height - 2 * MARGIN)) / width / Math.max(depth, 4));
  for (const node of nodes) node.y = node.depth * row;
  return { left, right, bottom: depth * row };
}

function ink(rank) {
  return rank > 0.8 ? "#fff" : "#10202e";
}

function themed(paint, rank) {
  return `light-dark(${paint(rank)}, ${paint(1 - rank)})`;
}

function drawEdges(kind, pairs) {
  const curves = pairs.map(([from, to]) => {
    const [start, end] = [from.y + FOOT, to.y - 15];
    const bend = Math.max((end - start) / 2, 24);
    return `M${from.x} ${start}C${from.x} ${start + bend} ${to.x} ${end - bend} ${to.x} ${end}`;
  });
  return svg("path", { class: `edge ${kind}`, d: curves.join("") });
}

// Where the labels are too small to draw, these close the gap that they leave.
function drawStems(kind, nodes) {
  return svg("path", { class: `edge stem ${kind}`, d: nodes.map(({ x, y }) => `M${x} ${y}v${FOOT}`).join("") });
}

function filled(node, paint) {
  return node.score === null ? "" : `fill: ${themed(paint, node.rank)}`;
}

function drawNode(node, isBest) {
  node.element = svg(
    "g",
    { class: `node ${node.status}${isBest ? " best" : ""}`, "data-id": node.id, transform: `translate(${node.x} ${node.y})` },
    svg("title", {}, `Node ${node.id}, ${node.operator}: ${node.label}`),
    isBest && svg("circle", { class: "ring", r: 18 }),
    svg("path", { class: "shape", d: SHAPES[node.status], style: filled(node, colour) }),
  );
  return node.element;
}

// Text is by far the slowest thing to draw, so a node gets its labels when it is first seen from close by.
function drawLabels(node) {
  if (node.labelled) return;
  node.labelled = true;
  node.element.append(
    svg("text", { class: "id", y: 4, style: filled(node, ink) }, node.id),
    svg("text", { class: "label", y: 37 }, node.label),
    svg("text", { class: "operator", y: 50 }, node.operator.slice(0, 12)),
  );
}

function drawTree(nodes, best) {
  const winning = [];
  for (let node = best; node?.parent; node = node.parent) winning.push([node.parent, node]);
  return svg(
    "g",
    { class: nodes.length > 1000 ? "vast" : "" },
    drawEdges("first", nodes.filter((node) => node.parent).map((node) => [node.parent, node])),
    drawEdges("second", nodes.flatMap((node) => node.parents.slice(1).map((parent) => [parent, node]))),
    drawEdges("winning", winning),
    drawStems("first", nodes.filter((node) => node.children.length)),
    drawStems("winning", winning.map(([parent]) => parent)),
    nodes.map((node) => drawNode(node, node === best)),
  );
}
