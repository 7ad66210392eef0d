// Pan and zoom. `frame` is the <svg>, and `scene` the group inside it that moves.
// `onLegible` is given a test for the points in view, after each move that leaves labels legible.

const LEGIBLE = 0.55; // The smallest scale at which labels are drawn.
const MARGIN = 64;

class Camera {
  x = 0; // The point of the scene at the middle of the frame.
  y = 0;
  scale = 1;
  dragged = false;

  constructor(frame, scene, bounds, onLegible) {
    Object.assign(this, { frame, scene, bounds, onLegible });
    frame.addEventListener("wheel", (event) => {
      event.preventDefault();
      const box = frame.getBoundingClientRect();
      const pixels = event.deltaMode ? event.deltaY * 30 : event.deltaY;
      this.zoom(Math.exp(-pixels / 400), event.x - box.x - box.width / 2, event.y - box.y - box.height / 2);
    }, { passive: false });
    frame.addEventListener("pointerdown", (down) => {
      const { x, y } = this;
      this.dragged = false;
      frame.onpointermove = (event) => {
        const [dx, dy] = [event.x - down.x, event.y - down.y];
        if (!event.buttons || (!this.dragged && Math.hypot(dx, dy) < 4)) return;
        this.dragged = true;
        frame.setPointerCapture(event.pointerId);
        this.move(x - dx / this.scale, y - dy / this.scale);
      };
    });
    frame.addEventListener("pointerup", () => (frame.onpointermove = null));
    new ResizeObserver(() => this.move(this.x, this.y)).observe(frame);
  }

  get fitting() {
    const { width, height } = this.frame.getBoundingClientRect();
    const { left, right, bottom } = this.bounds;
    const across = Math.max(width - 2 * MARGIN, 1) / (right - left);
    return Math.min(1.25, across, Math.max(height - 2 * MARGIN, 1) / bottom);
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    const { width, height } = this.frame.getBoundingClientRect();
    this.scene.setAttribute("transform", `translate(${width / 2 - x * scale} ${height / 2 - y * scale}) scale(${scale})`);
    this.scene.classList.toggle("far", scale < LEGIBLE);
    // From far away, nodes stop shrinking.
    this.scene.style.setProperty("--boost", Math.max(1, 0.24 / scale));
    if (scale < LEGIBLE) return;
    this.onLegible((point) => Math.abs(point.x - x) * scale < width && Math.abs(point.y - y) * scale < height);
  }

  // The point (dx, dy) pixels from the middle of the frame stays where it is.
  zoom(factor, dx = 0, dy = 0) {
    const scale = Math.min(3, Math.max(this.fitting / 2, this.scale * factor));
    const change = 1 / this.scale - 1 / scale;
    this.move(this.x + dx * change, this.y + dy * change, scale);
  }

  fit() {
    const { left, right, bottom } = this.bounds;
    this.move((left + right) / 2, bottom / 2, this.fitting);
  }

  reveal({ x, y }) {
    const { width, height } = this.frame.getBoundingClientRect();
    const within = (middle, point, size) => {
      const reach = Math.max(size / 2 - MARGIN, 0) / this.scale;
      return Math.min(Math.max(middle, point - reach), point + reach);
    };
    this.move(within(this.x, x, width), within(this.y, y, height));
  }
}
