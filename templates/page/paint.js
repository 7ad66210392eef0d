// What the tree and the chart share: colours, the marks that stand for nodes, and a canvas to put them on.

// From pale yellow to deep blue. Lightness falls all the way, so the order needs no colour vision.
// The dark theme runs it backwards, so that in both the best nodes stand out most.
const RAMP = [[246, 236, 160], [150, 214, 170], [56, 168, 192], [33, 88, 178]];
const FONT = "system-ui, sans-serif";
const DIMMED = 0.16;
const paints = {}; // The style sheet's colours, in a form that a canvas understands.

function isDark() {
  const { colorScheme } = document.documentElement.style;
  return colorScheme ? colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function mixPaints() {
  const probe = document.body.appendChild(html("i", { hidden: "" }));
  for (const name of ["page", "card", "ink", "muted", "rule", "edge", "accent", "bad", "wash"]) {
    probe.style.color = `var(--${name})`;
    paints[name] = getComputedStyle(probe).color;
  }
  probe.remove();
  const stops = isDark() ? RAMP.toReversed() : RAMP;
  paints.ramp = Array.from({ length: 64 }, (_, step) => {
    const place = (step / 63) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return `rgb(${stops[low].map((part, index) => Math.round(part + (stops[low + 1][index] - part) * (place - low)))})`;
  });
  element("ramp").style.background = `linear-gradient(to right, ${paints.ramp})`;
}

const colourOf = (node) => paints.ramp[Math.round(node.rank * 63)];

// The same mark, for use among text.
function markOf(node) {
  return html("i", { class: `mark ${node.status}`, style: node.score === null ? "" : `background: ${colourOf(node)}` });
}

class Sheet {
  spots = []; // Where nodes were last drawn: { node, x, y, width, height }, by their middles.

  // `onPick` is given the spot that was clicked, and the click.
  constructor(canvas, draw, onPick, onResize = () => {}) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const paint = () => {
      if (!canvas.clientWidth) return;
      const [across, down] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
      if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
      this.pen.reset();
      this.pen.scale(devicePixelRatio, devicePixelRatio);
      this.pen.textBaseline = "middle";
      this.spots = [];
      draw();
    };
    this.redraw = oncePerFrame(paint);
    new ResizeObserver(() => {
      if (!canvas.clientWidth) return;
      [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
      onResize();
      paint();
    }).observe(canvas);
    canvas.addEventListener("pointermove", (event) => this.tell(!event.buttons && this.spotAt(event), event));
    for (const name of ["pointerleave", "wheel"]) canvas.addEventListener(name, () => this.tell(null), { passive: true });
    canvas.addEventListener("click", (event) => this.spotAt(event) && onPick(this.spotAt(event), event));
  }

  spotAt({ offsetX, offsetY }) {
    let [nearest, reach] = [null, 9];
    for (const spot of this.spots) {
      const gap = (offset, size = 0) => Math.max(Math.abs(offset) - size / 2, 0);
      const distance = Math.hypot(gap(offsetX - spot.x, spot.width), gap(offsetY - spot.y, spot.height));
      if (distance <= reach) [nearest, reach] = [spot, distance];
    }
    return nearest;
  }

  tell(spot, event) {
    const tip = element("tip");
    tip.hidden = !spot;
    this.canvas.classList.toggle("pointing", Boolean(spot));
    if (!spot) return;
    const { node } = spot;
    refill(tip, html("b", {}, markOf(node), node.label), ` node ${node.id}, ${node.operator}`, html("p", {}, gist(node)));
    const top = event.y + 18 + tip.offsetHeight < innerHeight ? event.y + 18 : event.y - tip.offsetHeight - 12;
    tip.style.translate = `${Math.min(event.x + 12, innerWidth - tip.offsetWidth - 8)}px ${top}px`;
  }

  stroke(colour, width, dashes) {
    const { pen } = this;
    pen.strokeStyle = colour;
    pen.lineWidth = width;
    if (dashes) pen.setLineDash(dashes);
    pen.stroke();
    if (dashes) pen.setLineDash([]);
  }

  // A disc coloured by score, a cross if buggy, a hollow square if pruned, a dashed ring if in flight.
  mark(node, x, y, radius) {
    const { pen } = this;
    const side = radius * 0.75;
    pen.beginPath();
    if (node.status === "buggy") {
      for (const slope of [side, -side]) { pen.moveTo(x - side, y - slope); pen.lineTo(x + side, y + slope); }
      return this.stroke(paints.bad, clamp(radius / 3, 1, 2.5));
    }
    if (node.status === "pruned") pen.rect(x - side, y - side, 2 * side, 2 * side);
    else pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = node.score === null ? paints.card : colourOf(node);
    pen.fill();
    if (node.status === "running") this.stroke(paints.accent, 1.5, [3, 2]);
    else if (node.score === null) this.stroke(paints.muted, radius > 3 ? 1.25 : 0.75);
    else if (radius > 3) this.stroke(paints.edge, 0.75);
  }

  ring(x, y, radius, colour) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    this.stroke(colour, 2);
  }

  // Text that is wider than `room` is cut short.
  write(text, x, y, { size = 11, weight = 400, colour = paints.muted, align = "left", room = Infinity } = {}) {
    const { pen } = this;
    Object.assign(pen, { font: `${weight} ${size}px ${FONT}`, fillStyle: colour, textAlign: align });
    let shown = plain(text.slice(0, 100));
    for (let width; (width = pen.measureText(shown).width) > room && shown.length > 2; ) {
      shown = `${shown.slice(0, Math.min(shown.length - 2, Math.floor((shown.length * room) / width))).trimEnd()}…`;
    }
    pen.fillText(shown, x, y);
  }
}
