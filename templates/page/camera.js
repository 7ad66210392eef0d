// Pan and zoom. Each axis stops shrinking once all of it is in view, so a long thin tree still fills the frame.

const MARGIN = 28;

class Camera {
  x = 0; // The point of the scene at the middle of the frame.
  y = 0;
  scaleX = 1;
  scaleY = 1;
  bounds = { left: 0, right: 1, top: 0, bottom: 1 };
  steered = false; // Until the reader moves it, it keeps the whole tree in view.
  dragged = false;

  constructor(sheet) {
    const { canvas } = (this.sheet = sheet);
    const fingers = new Map();
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaMode ? 30 : 1;
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(-event.deltaX * pixels, 0);
      else this.zoom(Math.exp((-event.deltaY * pixels) / (event.ctrlKey ? 100 : 400)), event.offsetX, event.offsetY);
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      fingers.set(event.pointerId, event);
      canvas.setPointerCapture(event.pointerId);
      this.dragged = false;
    });
    canvas.addEventListener("pointermove", (event) => {
      const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
      const last = fingers.get(event.pointerId);
      if (!last || (!this.dragged && apart(event, last) < 4)) return;
      this.dragged = true;
      const other = [...fingers.values()].find((finger) => finger !== last);
      if (other) this.zoom(apart(event, other) / apart(last, other) || 1, other.offsetX, other.offsetY);
      else this.pan(event.x - last.x, event.y - last.y);
      fingers.set(event.pointerId, event);
    });
    for (const name of ["pointerup", "pointercancel"]) canvas.addEventListener(name, (event) => fingers.delete(event.pointerId));
  }

  get scale() {
    return Math.min(this.scaleX, this.scaleY);
  }

  // The scale at which each axis just fits.
  get fitting() {
    const { left, right, top, bottom } = this.bounds;
    const fit = (room, size) => Math.max(room - 2 * MARGIN, 1) / size;
    return [Math.min(fit(this.sheet.width, right - left), 2), Math.min(fit(this.sheet.height, bottom - top), 1.1)];
  }

  project({ x, y }) {
    return [(x - this.x) * this.scaleX + this.sheet.width / 2, (y - this.y) * this.scaleY + this.sheet.height / 2];
  }

  rescale(scale) {
    [this.scaleX, this.scaleY] = this.fitting.map((fitting) => Math.max(scale, fitting));
  }

  pan(right, down) {
    this.x -= right / this.scaleX;
    this.y -= down / this.scaleY;
    this.steered = true;
    this.sheet.redraw();
  }

  // What lies at the pixel (x, y) stays there.
  zoom(factor, x = this.sheet.width / 2, y = this.sheet.height / 2) {
    const point = { x: this.x + (x - this.sheet.width / 2) / this.scaleX, y: this.y + (y - this.sheet.height / 2) / this.scaleY };
    this.rescale(Math.min(this.scale * factor, 2));
    const [nowX, nowY] = this.project(point);
    this.pan(x - nowX, y - nowY);
  }

  fit() {
    const { left, right, top, bottom } = this.bounds;
    Object.assign(this, { x: (left + right) / 2, y: (top + bottom) / 2, steered: false });
    this.rescale(0);
    this.sheet.redraw();
  }

  closeUp({ x, y }) {
    Object.assign(this, { x, y });
    this.rescale(Math.max(this.scale, 1));
    this.pan(0, 0);
  }

  // Moves as little as will bring a point into view, with `padX` and `padY` pixels around it.
  reveal(point, padX, padY) {
    const [x, y] = this.project(point);
    const [right, down] = [clamp(x, padX, this.sheet.width - padX) - x, clamp(y, padY, this.sheet.height - padY) - y];
    if (this.steered && (right || down)) this.pan(right, down);
  }
}
