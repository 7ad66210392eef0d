// The tree, growing from left to right. Nodes are cards from close by, and marks from afar.

const CARD = { width: 152, height: 40 };
const COLUMN = 222;
const LANE = 48;
const CARDS_FROM = 0.7; // The smallest scale at which a card can be read.

// A number for the square of three pixels that holds a point.
const cellAt = (x, y) => Math.round(x / 3) * 1e4 + Math.round(y / 3);

class TreeView {
  places = [];
  origin = {}; // The task, from which every first node grows.

  constructor(canvas) {
    const onPick = ({ node }, event) => {
      if (this.camera.dragged) return;
      if (event.detail === 2 && foldable(node)) toggleFold(node);
      else pick(node, event);
    };
    this.sheet = new Sheet(canvas, () => this.draw(), onPick, () => this.camera.steered || this.camera.fit());
    this.camera = new Camera(this.sheet);
  }

  // Lays the tree out afresh. A camera that the reader has moved stays on the chosen node, or the nearest one.
  arrange() {
    const { camera } = this;
    const away = (place) => Math.hypot(...camera.project(place).map((at, axis) => at - [this.sheet.width, this.sheet.height][axis] / 2));
    const held = this.places.find((place) => place.nodes.some(({ id }) => id === chosen.id) && this.inView(...camera.project(place)));
    const anchor = held ?? this.places.reduce((a, b) => (away(b) < away(a) ? b : a), this.places[0]);
    this.places = foldUp();
    layOut(this.places);
    const bounds = { left: -COLUMN + CARD.width / 2, right: 0, top: 0, bottom: 0 };
    for (const place of this.places) {
      [place.x, place.y] = [place.depth * COLUMN, place.lane * LANE];
      bounds.right = Math.max(bounds.right, place.x + CARD.width / 2);
      bounds.top = Math.min(bounds.top, place.y - CARD.height / 2);
      bounds.bottom = Math.max(bounds.bottom, place.y + CARD.height / 2);
    }
    camera.bounds = bounds;
    const moved = run.byId.get(held ? chosen.id : anchor?.best.id)?.place;
    if (!camera.steered) camera.fit();
    else if (moved) camera.pan((anchor.x - moved.x) * camera.scaleX, (anchor.y - moved.y) * camera.scaleY);
  }

  inView(x, y, slack = 0) {
    return x > -slack && y > -slack && x < this.sheet.width + slack && y < this.sheet.height + slack;
  }

  reveal(node) {
    this.camera.reveal(node.place, Math.min(CARD.width * this.camera.scaleX * 0.6 + 16, this.sheet.width / 2), 40);
    this.sheet.redraw();
  }

  // Zooms about the chosen node if it is in view.
  zoom(factor) {
    const at = chosen.node && this.camera.project(chosen.node.place);
    this.camera.zoom(factor, ...(at && this.inView(...at) ? at : []));
  }

  // The place `step` lanes away at the same depth.
  beside(node, step) {
    const row = this.places.filter(({ depth }) => depth === node.place.depth).sort((a, b) => a.y - b.y);
    return row[row.indexOf(node.place) + step]?.best;
  }

  // Whether there is room for each node's score.
  get labelled() {
    return LANE * this.camera.scaleY >= 15 && COLUMN * this.camera.scaleX >= 76;
  }

  draw() {
    const { camera, sheet, places, labelled } = this;
    if (!places.length) return sheet.write("No node has begun yet.", sheet.width / 2, sheet.height / 2, { size: 14, align: "center" });
    const [column, lane] = [COLUMN * camera.scaleX, LANE * camera.scaleY];
    const cards = camera.scale >= CARDS_FROM;
    const radius = clamp(Math.min(lane, column) * 0.4, places.length > 1000 ? 2 : 3.25, 6.5);
    const wide = CARD.width * camera.scaleX;
    this.width = cards || (labelled && wide > 170) ? wide : labelled ? 68 : 0; // Of a node with its text, in pixels.
    this.gap = column - this.width;
    for (const place of places) place.at = camera.project(place);
    const [left, middle] = camera.project({ x: 0, y: 0 });
    this.origin.at = [left - this.width - Math.min(this.gap, 84), middle];
    this.drawEdges(labelled);
    // From afar many places fall on one spot, and only the best of them is drawn.
    const spots = new Map();
    const worth = ({ nodes, best }) => 4 * nodes.some((node) => chosen.passes(node)) + (best.rank ?? -1);
    for (const place of places.filter(({ at }) => this.inView(...at, this.width + 90))) {
      const spot = cellAt(...place.at);
      if (!spots.has(spot) || worth(place) > worth(spots.get(spot))) spots.set(spot, place);
    }
    const last = new Set([run.best?.place, chosen.node?.place].filter(Boolean));
    for (const place of [...spots.values()].filter((one) => !last.has(one)).concat(...last)) {
      sheet.pen.globalAlpha = place.nodes.some((node) => chosen.passes(node)) ? 1 : DIMMED;
      if (cards) this.drawCard(place, camera.scale);
      else this.drawMark(place, radius, lane);
    }
  }

  drawEdges(labelled) {
    const { sheet, places } = this;
    const reach = this.width / 2;
    const { pen, width, height } = sheet;
    const trace = (pairs, colour, thickness, dashes) => {
      const traced = new Set();
      for (const [{ at: from }, { at: to }] of pairs) {
        const [x0, y0, x1, y1] = [from[0] + reach, from[1], to[0] - reach, to[1]];
        if (Math.max(x0, x1) < 0 || Math.min(x0, x1) > width || Math.max(y0, y1) < 0 || Math.min(y0, y1) > height) continue;
        if (traced.size === traced.add(cellAt(x0, y0) * 1e7 + cellAt(x1, y1)).size) continue;
        pen.beginPath();
        pen.moveTo(x0, y0);
        if (dashes) pen.bezierCurveTo(x0 + 40, y0, x1 - 40, y1 + (labelled ? 16 : 0), x1, y1); // From below, clear of the label.
        else if (Math.abs(y1 - y0) < 6 && !labelled) pen.lineTo(x1, y1);
        else {
          const fork = x0 + Math.min(labelled ? 8 : Infinity, (x1 - x0) / 2);
          pen.lineTo(fork, y0);
          pen.arcTo(fork, y1, x1, y1, Math.min(8, Math.abs(y1 - y0), Math.abs(x1 - fork)));
          pen.lineTo(x1, y1);
        }
        // Dashing a curve that is many screens long takes a browser seconds.
        sheet.stroke(colour, thickness, dashes && Math.hypot(x1 - x0, y1 - y0) < 3000 && dashes);
      }
    };
    const first = (place) => [place.parent ?? this.origin, place];
    const others = (node) => node.parents.slice(1).filter((id) => run.byId.has(id)).map((id) => [run.byId.get(id).place, node.place]);
    trace(places.map(first), paints.edge, places.length < 100 || labelled ? 1.25 : 0.6);
    // In a large tree they would hide all else, so only those that the reader is after are drawn.
    const crossed = places.length <= 100 ? run.nodes : [...run.winning];
    trace(crossed.flatMap(others), paints.muted, 1, [4, 4]);
    trace([...new Set([...run.winning].map((node) => node.place))].map(first), paints.accent, 2.25);
    if (chosen.node) trace(others(chosen.node), paints.ink, 1.5, [4, 4]);
    pen.beginPath();
    pen.arc(this.origin.at[0] + reach, this.origin.at[1], 3.5, 0, 2 * Math.PI);
    pen.fillStyle = paints.muted;
    pen.fill();
  }

  operatorOf({ nodes }) {
    return nodes.length > 1 ? `tune ×${nodes.length}` : nodes[0].operator;
  }

  drawMark(place, radius, lane) {
    const { sheet, width } = this;
    const [node, x, y] = [faceOf(place), place.at[0] - (width && width / 2 - radius), place.at[1]];
    const isBest = node === run.best;
    if (place.nodes.length > 1) sheet.mark(node, x - radius * 0.7, y, radius);
    sheet.mark(node, x, y, radius);
    if (isBest || node === chosen.node) sheet.ring(x, y, radius + 2.5, node === chosen.node ? paints.ink : paints.accent);
    sheet.spots.push({ node, x: place.at[0], y, width, height: width && 14 });
    if (!width) return;
    const onEdge = this.gap >= 56; // Whether the operator's name fits there.
    const colour = isBest ? paints.accent : node.score === null ? paints.muted : paints.ink;
    sheet.write(node.label, x + 12, y, { colour, weight: isBest ? 700 : 400, size: 10.5, room: 50 });
    if (width > 170) sheet.write(gist(node), x + 66, y, { size: 10.5, room: width - 76 });
    else if (lane >= 28) sheet.write(`#${node.id} ${onEdge ? "" : this.operatorOf(place)}`, x + 12, y + 12, { size: 9.5, room: width + this.gap - 34 });
    if (onEdge) sheet.write(this.operatorOf(place), x - 12, y - 7, { size: 9.5, align: "right", room: this.gap - 14 });
  }

  drawCard(place, scale) {
    const { sheet } = this;
    const { pen } = sheet;
    const [node, width, height] = [faceOf(place), this.width / scale, CARD.height];
    const [isBest, isChosen] = [node === run.best, node === chosen.node];
    sheet.spots.push({ node, x: place.at[0], y: place.at[1], width: width * scale, height: height * scale });
    pen.save();
    pen.translate(place.at[0] - (width * scale) / 2, place.at[1]);
    pen.scale(scale, scale);
    for (const shift of place.nodes.length > 1 ? [6, 3, 0] : [0]) {
      pen.beginPath();
      pen.roundRect(shift, shift / 1.5 - height / 2, width, height, 8);
      pen.fillStyle = isBest ? paints.wash : node.score === null ? paints.page : paints.card;
      pen.fill();
      const marked = !shift && (isChosen || isBest);
      sheet.stroke(!marked ? paints.edge : isChosen ? paints.ink : paints.accent, marked ? 2 : 0.75, node.status === "running" && [4, 3]);
    }
    sheet.mark(node, 16, -7, 6.5);
    const colour = isBest ? paints.accent : { ok: paints.ink, buggy: paints.bad }[node.status] ?? paints.muted;
    sheet.write(node.label, 28, -7, { size: 13, weight: node.score === null ? 400 : 600, colour, room: width - 74 });
    sheet.write(`#${node.id}`, width - 9, -7, { size: 10.5, align: "right" });
    sheet.write(gist(node), 10, 10, { size: 10.5, room: width - 18 });
    const room = this.gap / scale - 15;
    sheet.write(this.operatorOf(place), -4, -8, { size: 10, align: "right", room, colour: run.winning.has(node) ? paints.accent : paints.muted });
    pen.restore();
  }
}
