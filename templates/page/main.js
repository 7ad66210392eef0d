// Links the run's nodes, draws them and listens to the reader.

const element = (id) => document.getElementById(id);
const { nodes, maximize, best: bestId } = JSON.parse(element("run").textContent);
const byId = new Map(nodes.map((node) => [node.id, node]));
for (const node of nodes) {
  node.parents = node.parents.map((id) => byId.get(id)).filter(Boolean);
  node.parent = node.parents[0];
  node.twin = byId.get(node.sameAs);
  node.children = [];
  node.parent?.children.push(node);
}

const best = byId.get(bestId);
const frame = element("tree");
rank(nodes, maximize);
const bounds = place(nodes, frame);
const scene = drawTree(nodes, best);
const camera = new Camera(frame, scene, bounds, (inView) => nodes.filter(inView).forEach(drawLabels));
const cursor = svg("g", {}, svg("circle", { class: "ring", r: 23 }));
let selected;

function select(node) {
  if (!node) return;
  selected = node;
  scene.appendChild(cursor).setAttribute("transform", `translate(${node.x} ${node.y})`);
  element("panel").replaceChildren(...describe(node, node === best, select));
  element("panel").scrollTop = 0;
  camera.reveal(node);
}

function closeUp(node) {
  if (node) camera.move(node.x, node.y, Math.max(camera.scale, 1));
  select(node);
}

function beside(node, step) {
  const row = nodes.filter((other) => other.depth === node.depth).sort((a, b) => a.x - b.x);
  return row[row.indexOf(node) + step];
}

const keys = {
  ArrowUp: () => select(selected.parent),
  ArrowDown: () => select(selected.children[0]),
  ArrowLeft: () => select(beside(selected, -1)),
  ArrowRight: () => select(beside(selected, 1)),
  b: (element("to-best").onclick = () => closeUp(best)),
  f: (element("fit").onclick = () => camera.fit()),
  "+": (element("zoom-in").onclick = () => camera.zoom(1.4)),
  "-": (element("zoom-out").onclick = () => camera.zoom(1 / 1.4)),
};
document.addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  // In the panel, arrow keys scroll.
  if (!action || !selected || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("#panel")) return;
  event.preventDefault();
  action();
});
frame.addEventListener("click", (event) => {
  if (!camera.dragged) select(byId.get(event.target.closest(".node")?.dataset.id));
});
element("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
element("ramp").style.background = `linear-gradient(to right, ${[0, 1 / 3, 2 / 3, 1].map((rank) => themed(colour, rank))})`;

camera.fit();
// A tree so large that it would be a smear opens close to its best node.
(camera.scale < 0.02 ? closeUp : select)(best ?? nodes.at(-1));
frame.append(scene); // Last, so that the browser lays it out once.
