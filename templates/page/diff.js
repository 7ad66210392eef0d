// Compares two files line by line.

const MOST_EDITS = 3000; // Files further apart than this are shown as replaced whole.

// Myers' algorithm. Returns a shortest list of [old index, new index]; null marks a line that one side lacks.
function align(before, after) {
  const rounds = []; // For each number of edits, how far along `before` each diagonal has come.
  const cameDown = (last, diagonal, edits) =>
    diagonal === -edits || (diagonal !== edits && last[diagonal - 2 + edits] < last[diagonal + edits]);
  const search = () => {
    for (let edits = 0; edits <= MOST_EDITS; edits++) {
      const [last, now] = [rounds.at(-1), new Int32Array(2 * edits + 1)];
      rounds.push(now);
      for (let diagonal = -edits; diagonal <= edits; diagonal += 2) {
        let x = !edits ? 0 : cameDown(last, diagonal, edits) ? last[diagonal + edits] : last[diagonal - 2 + edits] + 1;
        while (x < before.length && before[x] === after[x - diagonal]) x++;
        now[diagonal + edits] = x;
        if (x >= before.length && x - diagonal >= after.length) return true;
      }
    }
  };
  if (!search()) return [...before.map((_, x) => [x, null]), ...after.map((_, y) => [null, y])];
  const pairs = [];
  let [x, y] = [before.length, after.length];
  for (let edits = rounds.length - 1; edits > 0; edits--) {
    const [last, diagonal] = [rounds[edits - 1], x - y];
    const down = cameDown(last, diagonal, edits);
    const start = down ? last[diagonal + edits] : last[diagonal - 2 + edits] + 1;
    while (x > start) pairs.push([--x, --y]);
    pairs.push(down ? [null, --y] : [--x, null]);
  }
  while (x > 0) pairs.push([--x, --y]);
  return pairs.reverse();
}

// Rows of { kind, line, old, now }. Where lines were replaced one for one, `changed` is the span that differs.
function compare(before, after) {
  const rows = align(before.map(({ text }) => text), after.map(({ text }) => text)).map(([old, now]) => ({
    kind: old === null ? "added" : now === null ? "removed" : "same",
    line: now === null ? before[old] : after[now],
    old,
    now,
  }));
  for (const { 0: block, 1: removed, index } of rows.map(({ kind }) => kind[0]).join("").matchAll(/(r+)a*/g)) {
    if (block.length !== 2 * removed.length) continue;
    for (let at = index; at < index + removed.length; at++) {
      const pair = [rows[at], rows[at + removed.length]];
      const [a, b] = pair.map(({ line }) => line.text.match(/[\w.]+|[^]/gu) ?? []);
      let [head, tail] = [0, 0];
      while (head < Math.min(a.length, b.length) && a[head] === b[head]) head++;
      while (head + tail < Math.min(a.length, b.length) && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
      const [start, rest] = [a.slice(0, head), a.slice(a.length - tail)].map((words) => words.join("").length);
      if (start + rest > 3) for (const row of pair) row.changed = [start, row.line.text.length - rest];
    }
  }
  return rows;
}
