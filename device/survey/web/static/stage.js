// A photo with its boxes. The browser moves the photo as one layer; the boxes are drawn on a canvas over it.

export class Stage {
  constructor(root) {
    Object.assign(this, { root, image: root.querySelector("img"), canvas: root.querySelector("canvas") });
    new ResizeObserver(() => this.fit()).observe(root);
  }

  show(frame, px) {
    const other = frame.id !== this.frame?.id;
    this.frame = frame;
    if (other) {
      this.image.src = `/photos/${frame.id}?px=${px}`;
      Object.assign(this.image.style, { width: `${frame.size[0]}px`, height: `${frame.size[1]}px` });
      this.fit();
    }
    this.draw();
  }

  async sharpen() {
    const full = Object.assign(new Image(), { src: `/photos/${this.frame.id}?px=8192` });
    await full.decode();
    this.image.src = full.src;
  }

  get middle() {
    return [this.root.clientWidth / 2, this.root.clientHeight / 2];
  }

  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  lookAt([x, y], scale, at = this.middle) {
    this.scale = Math.min(Math.max(scale, this.wholeScale / 2), Math.max(4, this.wholeScale));
    [this.x, this.y] = [at[0] - x * this.scale, at[1] - y * this.scale];
    this.draw();
  }

  fit() {
    if (!this.frame) return;
    const [width, height] = this.frame.size;
    this.wholeScale = Math.min(this.root.clientWidth / width, this.root.clientHeight / height) || 1;
    this.lookAt([width / 2, height / 2], this.wholeScale);
  }

  zoom(factor, at = this.middle) {
    this.lookAt(this.toPhoto(at), this.scale * factor, at);
  }

  pan(right, down) {
    [this.x, this.y] = [this.x + right, this.y + down];
    this.draw();
  }

  draw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      this.paint();
    });
  }

  paint() {
    const { canvas, root, scale, frame } = this;
    this.image.style.transform = `translate(${this.x}px, ${this.y}px) scale(${scale})`;
    [canvas.width, canvas.height] = [root.clientWidth * devicePixelRatio, root.clientHeight * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "600 13px system-ui";
    const place = ([left, top, right, bottom]) =>
      [left * scale + this.x, top * scale + this.y, (right - left) * scale, (bottom - top) * scale];
    const colours = new Map(frame.counts.map(([name, , colour]) => [name, colour]));
    pen.lineWidth = root.clientWidth < 500 && scale <= this.wholeScale ? 1.25 : 2;
    for (const flower of frame.flowers) {
      const [x, y, width, height] = place(flower.box);
      if (x > root.clientWidth || y > root.clientHeight || x + width < 0 || y + height < 0) continue;
      pen.strokeStyle = pen.fillStyle = colours.get(flower.species);
      pen.strokeRect(x, y, width, height);
      if (width < 60) continue;
      const label = flower.species + (flower.checked ? " ✓" : "");
      pen.fillRect(x - 1, y - 17, pen.measureText(label).width + 8, 17);
      pen.fillStyle = "#000";
      pen.fillText(label, x + 3, y - 4);
    }
    pen.strokeStyle = pen.fillStyle = "#fff";
    if (frame.quadrat) {
      pen.beginPath();
      for (const [x, y] of frame.quadrat) pen.lineTo(x * frame.size[0] * scale + this.x, y * frame.size[1] * scale + this.y);
      pen.closePath();
      pen.stroke();
    }
    if (this.marked) {
      const [x, y, width, height] = place(this.marked);
      pen.strokeRect(x, y, width, height);
      for (const u of [x - 7, x + width]) for (const v of [y - 7, y + height]) pen.fillRect(u, v, 7, 7);
    }
  }
}
