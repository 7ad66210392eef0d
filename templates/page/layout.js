// A tidy tree: each subtree is pushed as close to its siblings as their outlines allow.
// Parents come before their children in `nodes`, so two loops do the work of recursion.

// Gives each node a `lane` across the tree and a `depth`.
function layOut(nodes) {
  const outlines = new Map();
  for (const node of nodes.toReversed()) outlines.set(node, gather(node.children, outlines));
  gather(nodes.filter((node) => !node.parent), outlines);
  for (const node of nodes) {
    node.lane = node.offset + (node.parent?.lane ?? 0);
    node.depth = node.parent ? node.parent.depth + 1 : 0;
  }
}

// Sets each sibling's `offset` from their parent, and returns the outline of parent and all.
// An outline lists the first and last lane of each row (the nodes of one depth), deepest first, less its `shift`.
function gather(siblings, outlines) {
  let whole = { left: [], right: [], shift: 0 };
  for (const sibling of siblings) {
    const next = outlines.get(sibling);
    const shared = Math.min(whole.left.length, next.left.length);
    sibling.offset = 0;
    for (let row = 1; row <= shared; row++) {
      const overlap = whole.right.at(-row) + whole.shift - next.left.at(-row) - next.shift;
      sibling.offset = Math.max(sibling.offset, overlap + 1);
    }
    next.shift += sibling.offset;
    // Only the shared rows are copied, into the deeper outline, which keeps the whole layout linear.
    const [deep, shallow, side] = whole.left.length > shared ? [whole, next, "right"] : [next, whole, "left"];
    for (let row = 1; row <= shared; row++) {
      deep[side][deep[side].length - row] = shallow[side].at(-row) + shallow.shift - deep.shift;
    }
    whole = deep;
  }
  const middle = (siblings.at(-1)?.offset ?? 0) / 2;
  for (const sibling of siblings) sibling.offset -= middle;
  whole.shift -= middle;
  whole.left.push(-whole.shift);
  whole.right.push(-whole.shift);
  return whole;
}
