// Joins the views and listens to the reader.

const LINKABLE = /^(file|https?):$/.test(location.protocol); // A frame filled by `srcdoc` has no address.
const VIEWS = ["tree", "table", "ensemble", "generators"];
let tree, chart, table;
let picked = false; // Until the reader touches it, the page follows the best one.

// A sandboxed frame refuses storage and history, and the page works without them.
function ifAllowed(action) {
  try {
    return action();
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

function update() {
  const before = chosen.node;
  run.link();
  if (!picked || !chosen.node) chosen.id = (run.best ?? run.finished.at(-1))?.id;
  tree.arrange();
  offerFilters();
  showHeader();
  showMatches();
  showNode();
  if (chosen.node !== before) showSource();
  if (!picked) openView("generators"); // Where there is such a table, it is what the run was for.
}

function showMatches() {
  findMatches();
  tree.sheet.redraw();
  chart.show();
  table.show();
  showEnsemble();
  showGenerators();
}

function select(node) {
  if (!node) return;
  [chosen.id, picked] = [node.id, true];
  if (LINKABLE) ifAllowed(() => history.replaceState(null, "", `#node=${node.id}`));
  tree.reveal(node);
  table.reveal(node);
  chart.markChosen();
  showEnsemble();
  showGenerators();
  showNode();
  showSource();
  element("panel").scrollTop = 0;
}

// A click chooses a node. With Shift, it compares the chosen node with it.
function pick(node, event) {
  if (event.shiftKey) compareWith(node.id);
  else select(node);
}

function goTo(node) {
  if (node && !tree.labelled) tree.camera.closeUp(node.place);
  select(node);
}

function toggleFold(node) {
  if (!foldable(node)) return;
  if (!unfolded.delete(node.tuning.id)) unfolded.add(node.tuning.id);
  tree.arrange();
  showNode();
}

function openView(name) {
  if (element(`to-${name}`).hidden) return;
  for (const view of VIEWS) {
    element(view).hidden = view !== name;
    element(`to-${view}`).setAttribute("aria-pressed", view === name);
  }
  table.show();
  table.reveal(chosen.node);
}

function repaint() {
  mixPaints();
  showMatches();
  showNode();
}

function switchTheme() {
  const theme = (document.documentElement.style.colorScheme = isDark() ? "light" : "dark");
  ifAllowed(() => localStorage.setItem("aide-theme", theme));
  repaint();
}

function listen() {
  const from = (step) => () => chosen.node && select(step(chosen.node));
  const beside = (step) => from((node) => (element("table").hidden ? tree : table).beside(node, step));
  const onward = ({ place }) => (place.children.find(({ nodes }) => nodes.some((node) => run.winning.has(node))) ?? place.children[0])?.best;
  const clicked = (id, action) => (element(id).onclick = () => action());
  const keys = {
    arrowleft: from((node) => node.place.parent?.best),
    arrowright: from(onward),
    arrowup: beside(-1),
    arrowdown: beside(1),
    n: () => select(nextMatch(1)),
    p: () => select(nextMatch(-1)),
    u: () => toggleFold(chosen.node),
    c: () => openSource("Code"),
    d: () => openSource("Diff"),
    o: () => openSource("Output"),
    b: clicked("to-best", () => goTo(run.best)),
    f: clicked("fit", () => tree.camera.fit()),
    t: clicked("theme", switchTheme),
    "+": clicked("zoom-in", () => tree.zoom(1.5)),
    "=": () => tree.zoom(1.5),
    "-": clicked("zoom-out", () => tree.zoom(1 / 1.5)),
    "/": () => element("search").select(),
    "?": () => element("help").togglePopover(),
    ...Object.fromEntries(VIEWS.map((name, index) => [index + 1, clicked(`to-${name}`, () => openView(name))])),
  };
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key?.toLowerCase()];
    const scrolling = event.key?.startsWith("Arrow") && event.target.matches("#panel");
    if (event.key === "Escape") event.target.blur();
    if (!action || scrolling || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    event.preventDefault();
    action();
  });
  element("search").oninput = element("filter").onchange = oncePerFrame(showMatches);
  element("search").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    findMatches();
    goTo(nextMatch(event.shiftKey ? -1 : 1));
  };
  element("other").oninput = ({ target }) => {
    source.against = target.value.replace(/[#\s]/g, "");
    showSource();
  };
  for (const name of ["pointerdown", "keydown", "wheel"]) addEventListener(name, () => (picked ||= Boolean(chosen.node)));
  clicked("with-parent", () => compareWith(""));
  clicked("with-best", () => compareWith(run.best?.id ?? ""));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
  addEventListener("hashchange", () => goTo(linked()));
}

const linked = () => run.byId.get(location.hash.match(/^#node=(\d+)$/)?.[1]);

function start() {
  document.documentElement.style.colorScheme = ifAllowed(() => localStorage.getItem("aide-theme")) ?? "";
  for (const stored of storedUpdates()) run.absorb(stored);
  if (!run.state) return fill(element("about"), remark("This file is cut short. Copy it again."));
  [tree, chart, table] = [new TreeView(element("map")), new Chart(element("chart")), new Table(element("table"))];
  globalThis.aide = { run, tree, chart, align }; // For the file of news, and for tests.
  mixPaints();
  update();
  showSource();
  listen();
  goTo(linked());
  if (run.news && LINKABLE && !run.state.ended) follow(update);
}

if (location.hash === "#relay" && parent !== window) relay();
else start();
