// The AutoGluon panel: each generator against the control.

function showGenerators() {
  const rows = run.state.generators.filter(([id]) => run.byId.has(id));
  element("to-generators").hidden = !rows.length;
  refill(element("differences"), rows.map((cells) => {
    const node = run.byId.get(cells[0]);
    const attributes = { click: (event) => pick(node, event), "aria-current": node === chosen.node };
    return html("tr", attributes, cells.map((text) => html("td", {}, text)));
  }));
}
