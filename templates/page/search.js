// Which nodes pass the search box and the filter.

const FILTERS = {
  "All nodes": () => true,
  Working: (node) => node.status === "ok",
  Buggy: (node) => node.status === "buggy",
  Pruned: (node) => node.status === "pruned",
  "Gain beyond noise": ({ gain }) => gain?.[2] && gain[0] > 0,
  "Path to the best": (node) => run.winning.has(node),
};

// Operators join the list as they appear, and it is only added to, so that an open list stays open.
function offerFilters() {
  const list = element("filter");
  const offered = new Set([...list.options].map(({ value }) => value));
  for (const name of Object.keys(FILTERS)) if (!offered.has(name)) list.append(html("option", { value: name }, name));
  for (const operator of new Set(run.nodes.map((node) => node.operator))) {
    if (!offered.has(`:${operator}`)) list.append(html("option", { value: `:${operator}` }, `Operator: ${operator.slice(0, 40)}`));
  }
}

// A node passes if each word is somewhere in its text. "#12" stands for node 12.
function findMatches() {
  const [filter, words] = [element("filter").value, element("search").value.split(/\s+/).filter(Boolean)];
  const tests = words.map((word) => {
    if (/^#\d+$/.test(word)) return (node) => node.id === word.slice(1);
    const pattern = new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    return (node) => [node.operator, node.plan, node.error, node.hint, node.sha, ...node.files.flat(), node.output].some((text) => text && pattern.test(text));
  });
  if (element("filter").selectedIndex > 0) tests.unshift(FILTERS[filter] ?? ((node) => `:${node.operator}` === filter));
  chosen.matches = tests.length ? new Set(run.nodes.filter((node) => tests.every((test) => test(node)))) : null;
  refill(element("found"), chosen.matches && `${whole(chosen.matches.size)} of ${whole(run.nodes.length)}`);
}

// The match after the chosen node, or before it, going round at the ends.
function nextMatch(step) {
  const matches = [...(chosen.matches ?? run.nodes)];
  if (step < 0) matches.reverse();
  return matches.find((node) => (node.id - chosen.id) * step > 0) ?? matches[0];
}
