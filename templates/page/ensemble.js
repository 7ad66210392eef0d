// The ensemble's members and their weights.

function showEnsemble() {
  const { members } = run.state;
  element("to-ensemble").hidden = !members.length;
  const heaviest = members[0]?.[1];
  refill(element("members"), members.filter(([id]) => run.byId.has(id)).map(([id, weight]) => {
    const node = run.byId.get(id);
    const cells = [
      html("span", {}, markOf(node), `Node ${id}`),
      html("span", {}, node.label),
      html("b", {}, percent(weight)),
      html("span", { class: "bar" }, html("i", { style: `width: ${percent(weight / heaviest)}` })),
      html("span", { class: "quiet" }, gist(node)),
    ];
    return button(cells, (event) => pick(node, event), { "aria-pressed": node === chosen.node });
  }));
}
