// Everything about one node.

let openTab = null; // Kept from node to node, so that outputs can be read one after another.

function describe(node, isBest, select) {
  const link = (other) => button(`node ${other.id}`, () => select(other));
  const badge = isBest ? "best" : node.status !== "ok" && node.status;
  const figures = node.figures.map(([label, value, detail]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value), html("dd", { class: "detail" }, detail)),
  );
  const parts = node.parts.map(([name, value]) => html("span", {}, `${name} `, html("b", {}, value)));
  return [
    html(
      "div",
      { class: "heading" },
      html("h2", {}, `Node ${node.id}`),
      badge && html("span", { class: `badge ${badge}` }, badge),
      html("span", {}, node.operator, node.parent && " of"),
      node.parents.map(link),
      node.twin && [html("span", {}, "same program as"), link(node.twin)],
      html("span", { class: "effort" }, node.effort),
    ),
    node.error && html("p", { class: `error ${node.status}` }, node.error),
    figures.length && html("dl", { class: "figures" }, figures),
    node.plan && section("Plan", html("p", { class: "prose" }, node.plan)),
    parts.length && section("Parts of the score", html("div", { class: "parts" }, parts)),
    tabs([
      ...node.files.map(([name, text]) => [name, () => listing(name, text)]),
      ["Output", () => [html("pre", { class: node.output ? "output" : "empty" }, node.output || "Nothing was printed.")]],
    ]),
  ].filter(Boolean);
}

function section(title, content) {
  return html("section", {}, html("h3", {}, title), content);
}

function listing(name, text) {
  const numbers = text.replace(/\n$/, "").split("\n").map((_, index) => index + 1);
  return [
    html("pre", { class: "gutter", "aria-hidden": true }, numbers.join("\n")),
    html("pre", { class: "code" }, name.endsWith(".py") ? highlight(text) : text),
  ];
}

function tabs(pages) {
  const content = html("div", { class: "listing" });
  const open = (index) => {
    buttons.forEach((tab, place) => tab.setAttribute("aria-pressed", place === index));
    content.replaceChildren(...pages[index][1]());
  };
  const buttons = pages.map(([name], index) => button(name, () => { openTab = name; open(index); }));
  open(Math.max(0, pages.findIndex(([name]) => name === openTab)));
  return html("section", {}, html("div", { class: "tabs" }, buttons), content);
}
