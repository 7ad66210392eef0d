// Every score, and the best so far, against step, time or cost.

const AXES = { step: whole, time: duration, cost: dollars };

// About `wanted` round values from `low` to `high`.
function ticks(low, high, wanted, least = 0) {
  const rough = Math.max(high / wanted - low / wanted, least);
  const step = [1, 2, 5, 10].map((unit) => unit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const values = Array.from({ length: wanted + 1 }, (_, index) => (Math.ceil(low / step) + index) * step);
  return [...new Set(values.filter((value) => value <= high))];
}

class Chart {
  axis = "step";

  constructor(canvas) {
    this.sheet = new Sheet(canvas, () => this.draw(), ({ node }, event) => pick(node, event));
  }

  show() {
    const priced = run.finished.some(({ cost }) => cost) && run.finished.every(({ cost }) => cost !== null);
    const offered = Object.keys(AXES).filter((axis) => axis !== "cost" || priced);
    if (!offered.includes(this.axis)) this.axis = "step";
    const choose = (axis) => { this.axis = axis; this.show(); };
    refill(element("axes"), offered.map((axis) => button(axis, () => choose(axis), { "aria-pressed": axis === this.axis })));
    element("progress").hidden = !run.best;
    let cost = 0;
    this.points = run.finished.map((node, index) => ({ node, step: index + 1, time: node.finished, cost: (cost += node.cost) }));
    this.scores = run.finished.map(({ score }) => score).filter((score) => score !== null).sort((a, b) => (run.maximize ? b - a : a - b));
    this.sheet.redraw();
  }

  // From the best score to the worst that is no outlier. Halves are used so that no difference overflows.
  get range() {
    const { scores } = this;
    const [best, usual] = [scores[0] / 2, scores[Math.ceil((scores.length - 1) * 0.7)] / 2];
    const near = (score) => best === usual || Math.abs(score / 2 - best) / 4 <= Math.abs(usual - best);
    const ends = [best, scores.findLast(near) / 2, ...Object.values(run.baseline).filter((score) => best !== usual && near(score)).map((score) => score / 2)];
    const [low, high] = [Math.min(...ends), Math.max(...ends)];
    const slack = (high - low) / 12 || Math.abs(high) / 20 || 0.5;
    return [low - slack, high + slack].map((end) => clamp(2 * end, -Number.MAX_VALUE, Number.MAX_VALUE));
  }

  draw() {
    const { sheet, points, axis } = this;
    const { pen } = sheet;
    if (!run.best) return;
    const [left, right, top, bottom] = [72, sheet.width - 28, 6, sheet.height - 36];
    const [[low, high], end] = [this.range, points.reduce((most, point) => Math.max(most, point[axis]), 0) || 1];
    const across = (value) => left + (value / end) * (right - left);
    const up = (score) => bottom - clamp((score / 2 - low / 2) / (high / 2 - low / 2), 0, 1) * (bottom - top);
    const level = (score, colour, dashes) => {
      pen.beginPath();
      pen.moveTo(left, up(score));
      pen.lineTo(right, up(score));
      sheet.stroke(colour, 1, dashes);
    };
    for (const score of ticks(low, high, 5)) {
      level(score, paints.rule);
      sheet.write(rounded(score, 7), left - 8, up(score), { align: "right", size: 10.5, room: left - 10 });
    }
    for (const value of ticks(0, end, Math.ceil(sheet.width / 120), axis === "step" ? 1 : 0)) {
      sheet.write(value ? AXES[axis](value) : "0", across(value), sheet.height - 9, { align: "center", size: 10.5 });
    }
    for (const [name, score] of Object.entries(run.baseline).filter(([, score]) => score > low && score < high)) {
      level(score, paints.muted, [4, 4]);
      sheet.write(`baseline: ${name}`, right, up(score) + (up(score) < top + 14 ? 9 : -8), { align: "right", size: 10.5 });
    }
    if (points.some(({ node }) => node.score === null)) sheet.write("no score", left - 8, bottom + 12, { align: "right", size: 10.5 });

    let best = null;
    pen.beginPath();
    for (const { node, [axis]: value } of points) {
      if (node.score === null || (best !== null && !run.better(node.score, best))) continue;
      pen.lineTo(across(value), up(best ?? node.score));
      pen.lineTo(across(value), up((best = node.score)));
    }
    pen.lineTo(right, up(best));
    sheet.stroke(paints.accent, 2);

    const radius = points.length > 1000 ? 1.75 : points.length > 100 ? 2.75 : 4.5;
    for (const { node, [axis]: value } of points) {
      const spot = { node, x: across(value), y: node.score === null ? bottom + 12 : up(node.score) };
      const outlier = node.score !== null && (node.score < low || node.score > high);
      pen.globalAlpha = chosen.passes(node) ? 1 : DIMMED;
      if (outlier) sheet.write(node.score > high ? "▲" : "▼", spot.x, spot.y, { align: "center", size: 2 * radius + 2 });
      else sheet.mark(node, spot.x, spot.y, radius);
      sheet.spots.push(spot);
    }
    this.markChosen();
  }

  // The ring is an element, so that choosing a node does not draw every point again.
  markChosen() {
    const spot = this.sheet.spots.find(({ node }) => node === chosen.node);
    element("chart-ring").hidden = !spot;
    if (spot) element("chart-ring").style.translate = `${spot.x}px ${spot.y}px`;
  }
}
