// A stage shows a photo with its boxes, and can be panned and zoomed. The browser moves
// the photo as one layer, and the boxes are drawn on a canvas over it.
//
// A point of the photo appears on the stage at (x, y) + scale * point.

const MIN_LABELLED_WIDTH = 60;
const HANDLE_SIZE = 7;

export class Stage {
  constructor(root) {
    this.root = root;
    this.image = root.querySelector("img");
    this.canvas = root.querySelector("canvas");
    this.selection = null; // This box, in photo pixels, is drawn with handles.
    new ResizeObserver(() => this.fit()).observe(root);
  }

  // Shows a frame. A new frame's photo is fetched at `px` on its longer side.
  show(frame, px) {
    const isNew = frame.id !== this.frame?.id;
    this.frame = frame;
    if (isNew) {
      this.image.src = `/photos/${frame.id}?px=${px}`;
      Object.assign(this.image.style, {
        width: `${frame.size[0]}px`,
        height: `${frame.size[1]}px`,
      });
      this.fit();
    }
    this.draw();
  }

  // Swaps in the photo at full resolution, once that has loaded.
  async loadFullSize() {
    const full = Object.assign(new Image(), {
      src: `/photos/${this.frame.id}?px=8192`,
    });
    await full.decode();
    this.image.src = full.src;
  }

  get middle() {
    return [this.root.clientWidth / 2, this.root.clientHeight / 2];
  }

  // Converts a point on the stage to photo pixels.
  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  // Sets the scale, and puts a point of the photo at the stage's point `at`.
  lookAt([x, y], scale, at = this.middle) {
    this.scale = Math.min(
      Math.max(scale, this.wholeScale / 2),
      Math.max(4, this.wholeScale),
    );
    this.x = at[0] - x * this.scale;
    this.y = at[1] - y * this.scale;
    this.draw();
  }

  // Shows the whole photo.
  fit() {
    if (!this.frame) return;
    const [width, height] = this.frame.size;
    this.wholeScale =
      Math.min(this.root.clientWidth / width, this.root.clientHeight / height) || 1;
    this.lookAt([width / 2, height / 2], this.wholeScale);
  }

  zoom(factor, at = this.middle) {
    this.lookAt(this.toPhoto(at), this.scale * factor, at);
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.draw();
  }

  // Asks for a repaint. Any number of calls before the next screen refresh make one.
  draw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      this.paint();
    });
  }

  paint() {
    const { canvas, root, scale } = this;
    this.image.style.transform = `translate(${this.x}px, ${this.y}px) scale(${scale})`;
    canvas.width = root.clientWidth * devicePixelRatio;
    canvas.height = root.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "600 13px system-ui";
    const isSmall = root.clientWidth < 500 && scale <= this.wholeScale;
    context.lineWidth = isSmall ? 1.25 : 2;
    this.paintFlowers(context);
    context.strokeStyle = "#fff";
    context.fillStyle = "#fff";
    if (this.frame.quadrat) this.paintQuadrat(context);
    if (this.selection) this.paintSelection(context);
  }

  // Converts a box in photo pixels to its x, y, width and height on the stage.
  toStage([left, top, right, bottom]) {
    const { x, y, scale } = this;
    return [
      left * scale + x,
      top * scale + y,
      (right - left) * scale,
      (bottom - top) * scale,
    ];
  }

  paintFlowers(context) {
    const { clientWidth, clientHeight } = this.root;
    const colours = new Map(
      this.frame.counts.map(([name, , colour]) => [name, colour]),
    );
    for (const flower of this.frame.flowers) {
      const [x, y, width, height] = this.toStage(flower.box);
      const outOfView =
        x > clientWidth || y > clientHeight || x + width < 0 || y + height < 0;
      if (outOfView) continue;
      context.strokeStyle = colours.get(flower.species);
      context.fillStyle = colours.get(flower.species);
      context.strokeRect(x, y, width, height);
      if (width < MIN_LABELLED_WIDTH) continue;
      const label = flower.species + (flower.checked ? " ✓" : "");
      context.fillRect(x - 1, y - 17, context.measureText(label).width + 8, 17);
      context.fillStyle = "#000";
      context.fillText(label, x + 3, y - 4);
    }
  }

  // Outlines the quadrat, whose corners are fractions of the photo's width and height.
  paintQuadrat(context) {
    const [width, height] = this.frame.size;
    context.beginPath();
    for (const [x, y] of this.frame.quadrat) {
      context.lineTo(x * width * this.scale + this.x, y * height * this.scale + this.y);
    }
    context.closePath();
    context.stroke();
  }

  paintSelection(context) {
    const [x, y, width, height] = this.toStage(this.selection);
    context.strokeRect(x, y, width, height);
    for (const handleX of [x - HANDLE_SIZE, x + width]) {
      for (const handleY of [y - HANDLE_SIZE, y + height]) {
        context.fillRect(handleX, handleY, HANDLE_SIZE, HANDLE_SIZE);
      }
    }
  }
}
