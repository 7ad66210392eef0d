// What there is to say about the chosen node.

const MOST_LINKS = 12;

function showNode() {
  const node = chosen.node;
  refill(element("about"), node ? describe(node) : remark("No node has finished yet."));
}

function describe(node) {
  const weight = run.weights.get(node.id);
  const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);
  const folding = foldable(node) && `${unfolded.has(node.tuning.id) ? "Fold" : "Unfold"} ${count(node.tuning.nodes.length, "tuning node")}`;
  return [
    html("div", { class: "heading" },
      html("h2", {}, markOf(node), `Node ${node.id}`),
      node === run.best && badge("best"),
      node.status !== "ok" && badge(node.status),
      weight && badge("member", `${percent(weight)} of the ensemble`),
      html("span", { class: "tools" },
        folding && button(folding, () => toggleFold(chosen.node)),
        LINKABLE && copyButton("Copy link", () => `${location.href.split("#")[0]}#node=${node.id}`),
      ),
    ),
    html("p", { class: "family" },
      html("span", {}, html("b", {}, node.operator), node.parent && " of", node.parents.map(linkTo)),
      node.sameAs && html("span", {}, "same program as", linkTo(node.sameAs)),
      node.children.length && html("span", {}, "led to", node.children.slice(0, MOST_LINKS).map(({ id }) => linkTo(id)),
        node.children.length > MOST_LINKS && ` and ${whole(node.children.length - MOST_LINKS)} more`),
    ),
    node.error && html("p", { class: `error ${node.status}` }, node.error),
    node.scored && html("dl", { class: "figures" }, figure(node.scored), node.gained && figure(node.gained, gainBar(node.gain))),
    node.byModel && node.hint && section("Direction", html("p", { class: "prose" }, node.hint)),
    node.plan && section("Plan", html("p", { class: "prose" }, node.plan)),
    node.parts.length && section("Parts of the score", partsOf(node)),
    node.status === "running" ? remark("This node is being written or scored.") : html("p", { class: "effort" }, effortOf(node)),
  ];
}

function linkTo(id) {
  return button(`#${id}`, (event) => pick(run.byId.get(id), event), { class: "link" });
}

function section(title, content) {
  return html("section", {}, html("h3", {}, title), content);
}

// The gain's 95% interval beside a tick at zero. It is beyond noise when it clears the tick.
function gainBar([amount, margin, beyondNoise]) {
  if (!margin) return null;
  const at = (value) => `${50 + (50 * value) / (Math.abs(amount) + margin)}%`;
  const style = `--low: ${at(amount - margin)}; --high: ${at(amount + margin)}; --middle: ${at(amount)}`;
  const title = `95% interval of the gain: ${signed(amount - margin)} to ${signed(amount + margin)}. The tick marks no change.`;
  return html("dd", { class: `gain ${!beyondNoise ? "" : amount > 0 ? "real" : "loss"}`, style, title }, html("i", {}));
}

function partsOf(node) {
  const before = new Map(node.parent?.parts);
  return html("div", { class: "parts" }, node.parts.map(([name, value, label]) => {
    const change = before.has(name) && html("small", { title: `Against node ${node.parent.id}` }, signed(value - before.get(name)));
    return html("span", {}, html("small", {}, name), html("b", {}, label), change);
  }));
}

function effortOf({ seconds, finished, tokens, cost, sha }) {
  const [read, cached, written] = tokens ?? [];
  return [
    `ran ${duration(seconds)}`,
    `finished at ${duration(finished)}`,
    tokens && `${count(read, "token")} in${cached ? ` (${whole(cached)} cached)` : ""}, ${whole(written)} out`,
    tokens && (cost === null ? "price unknown" : dollars(cost)),
    sha && `sha ${sha}`,
  ].filter(Boolean).map((text) => html("span", {}, text));
}
