// A node's code, its changes and its output.

const CONTEXT = 3;
const source = { tab: "Code", against: "" }; // Kept from node to node, so that they can be read one after another.

function showSource() {
  const node = chosen.node;
  const views = node?.files.length ? { Code: codeOf, Diff: diffOf, Output: outputOf } : node?.output ? { Output: outputOf } : {};
  const tab = source.tab in views ? source.tab : Object.keys(views)[0];
  element("source").hidden = !tab;
  element("against").hidden = tab !== "Diff";
  if (!tab) return;
  refill(element("source-tabs"), Object.keys(views).map((name) => button(name, () => openSource(name), { "aria-pressed": name === tab })));
  element("other").placeholder = usualOther(node)?.id ?? "";
  fill(element("listing"), views[tab](node));
}

function openSource(tab) {
  const focused = element("source-tabs").contains(document.activeElement);
  source.tab = tab;
  showSource();
  if (focused) element("source-tabs").querySelector('[aria-pressed="true"]').focus();
}

// With no id, each node is compared with its parent.
function compareWith(id) {
  source.against = element("other").value = id;
  openSource("Diff");
}

const usualOther = (node) => node.parent ?? (node === run.best ? null : run.best);
const remark = (text) => html("p", { class: "quiet" }, text);

function sheetOf(title, tools, content) {
  return html("div", { class: "file" }, html("div", { class: "name" }, html("span", {}, title), tools), content);
}

// Line numbers are drawn by the style sheet, which keeps them out of what the reader copies.
function lineOf(kind, numbers, content) {
  return html("div", { class: `line ${kind}`, "data-numbers": numbers.map((at) => String(at === null ? "" : at + 1).padStart(4)).join("") }, content);
}

function codeOf(node) {
  return node.files.map(([name, text]) => {
    const lines = linesOf(name, text).map((line, at) => lineOf("", [at], coloured(line)));
    return sheetOf(name, takeAway(text, `node-${node.id}-${name.split("/").at(-1)}`), html("div", { class: "code" }, lines));
  });
}

function outputOf(node) {
  if (!node.output) return remark("Nothing was printed.");
  const parts = node.output
    .split(/^(Traceback \(most recent call last\):.*\n(?:[ \t].*\n)*.*)/m)
    .map((text, index) => (index % 2 ? html("span", { class: "traceback" }, text) : text));
  return sheetOf("Output", takeAway(node.output, `node-${node.id}-output.txt`), html("pre", { class: "output" }, parts));
}

function diffOf(node) {
  const other = source.against ? run.byId.get(source.against) : usualOther(node);
  if (!other) return remark(source.against ? `There is no node ${source.against}.` : "This node has no parent. Name a node to compare it with.");
  const [before, after] = [new Map(other.files), new Map(node.files)];
  const changed = [...new Set([...after.keys(), ...before.keys()])].filter((name) => before.get(name) !== after.get(name));
  if (!changed.length) return remark(`The files are the same as those of node ${other.id}.`);
  return changed.map((name) => {
    const rows = compare(linesOf(name, before.get(name)), linesOf(name, after.get(name)));
    const total = (kind) => rows.filter((row) => row.kind === kind).length;
    const title = `${name}${!before.has(name) ? " (new)" : !after.has(name) ? " (deleted)" : ""}, from node ${other.id} to ${node.id}`;
    return sheetOf(title, html("span", { class: "tally" }, `+${total("added")} −${total("removed")}`), html("div", { class: "code diff" }, hunks(rows)));
  });
}

// Lines far from any change fold into a button that brings them back.
function hunks(rows) {
  const draw = ({ kind, line, old, now, changed: [start, end] = [0, 0] }) =>
    lineOf(kind, [old, now], [coloured(line, 0, start), end > start && html("mark", {}, coloured(line, start, end)), coloured(line, end)]);
  const far = rows.map((_, at) => (rows.slice(Math.max(at - CONTEXT, 0), at + CONTEXT + 1).every(({ kind }) => kind === "same") ? "f" : "n"));
  return [...far.join("").matchAll(/f{3,}|./g)].map(({ 0: { length }, index }) => {
    const unfold = (event) => event.target.replaceWith(fill(new DocumentFragment(), rows.slice(index, index + length).map(draw)));
    return length > 1 ? button(count(length, "unchanged line"), unfold, { class: "skipped" }) : draw(rows[index]);
  });
}

function takeAway(text, name) {
  const download = () => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  };
  return [copyButton("Copy", () => text), button("Download", download)];
}

// Unlike the clipboard API, the copy command also works in sandboxed frames and over plain HTTP.
function copyButton(label, text) {
  return button(label, ({ target }) => {
    const supply = (event) => { event.preventDefault(); event.clipboardData.setData("text/plain", text()); };
    document.addEventListener("copy", supply);
    target.textContent = document.execCommand("copy") ? "Copied" : "Not allowed";
    document.removeEventListener("copy", supply);
    setTimeout(() => (target.textContent = label), 1500);
  });
}
