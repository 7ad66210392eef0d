// Turns nodes into the places of the drawn tree. A program's tuning nodes share one place until they are unfolded.

const FOLD_FROM = 3;
const unfolded = new Set(); // Ids of the tuned programs.

// Returns the places, parents first. Gives each node its `place`, and each tuning node its `tuning`.
function foldUp() {
  const tunings = new Map();
  for (const node of run.nodes) {
    node.place = node.tuning = null;
    if (node.operator !== "tune" || !node.parent || node.status === "running") continue;
    const id = node.parent.tuning?.id ?? node.parent.id;
    if (!tunings.has(id)) tunings.set(id, { id, nodes: [] });
    (node.tuning = tunings.get(id)).nodes.push(node);
  }
  const places = [];
  for (const node of run.nodes) {
    if (node.place) continue;
    const nodes = foldable(node) && !unfolded.has(node.tuning.id) ? node.tuning.nodes : [node];
    const best = nodes.reduce((a, b) => ((b.rank ?? -1) > (a.rank ?? -1) ? b : a));
    const place = { nodes, best, parent: node.parent?.place, children: [] };
    for (const member of nodes) member.place = place;
    place.parent?.children.push(place);
    places.push(place);
  }
  return places;
}

const foldable = (node) => node?.tuning?.nodes.length >= FOLD_FROM;

// The node that a place shows.
const faceOf = (place) => (chosen.node?.place === place ? chosen.node : place.best);
