// The figures of the whole run.

function showHeader() {
  const { scores, effort, stopped, trust, notes, ended } = run.state;
  const tally = Object.entries({ ok: "working", buggy: "buggy", pruned: "pruned" })
    .map(([status, word]) => [run.finished.filter((node) => node.status === status).length, word])
    .filter(([amount]) => amount)
    .map(([amount, word]) => `${whole(amount)} ${word}`);
  const nodes = ["Nodes", whole(run.finished.length), tally.join(", ")];
  refill(element("figures"), [...scores, nodes, ...effort].map((fact) => figure(fact)));
  refill(element("ending"), notes.map((note) => html("li", {}, note)));
  refill(element("trust"), ended && `${stopped} ${trust}`);
  showStatus();
}

function showStatus() {
  const { ended, stopped, moves } = run.state;
  const quiet = Date.now() / 1000 - run.written;
  const doing = quiet > 120 ? `no news for ${duration(quiet)}` : `${moves.length} in flight`;
  const [kind, text] = ended ? ["ended", "Ended"] : run.following ? ["live", `Live, ${doing}`] : ["snapshot", "Snapshot of an unfinished run"];
  Object.assign(element("status"), { className: kind, title: stopped });
  refill(element("status"), text);
}
