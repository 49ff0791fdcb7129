// Mouse and touch on a stage: panning, zooming, and drawing or resizing a box.
// Boxes are [left, top, right, bottom], in photo pixels.

const GRAB_DISTANCE = 14;
const DRAG_THRESHOLD = 4;

const positionOf = (event) => [event.offsetX, event.offsetY];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function boxBetween([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

// If a point is at a corner of a box, returns the opposite corner.
function oppositeCorner([left, top, right, bottom], point, scale) {
  const corners = [
    [left, top],
    [right, top],
    [left, bottom],
    [right, bottom],
  ];
  const grabbed = corners.findIndex(
    (corner) => distance(corner, point) * scale < GRAB_DISTANCE,
  );
  return grabbed < 0 ? null : corners[3 - grabbed];
}

// Makes a stage respond to pointers and the wheel.
//   onPress()      is called when a pointer goes down.
//   selectedBox()  returns the box whose corners can be dragged, if there is one.
//   onDraw(box)    is called after a drag with Shift.
//   onResize(box)  is called after a corner was dragged.
//   onTap(point)   is called after a click or a tap.
export function attachGestures(
  stage,
  { onPress, selectedBox, onDraw, onResize, onTap },
) {
  const pointers = new Map(); // This holds the position of each pointer that is down.
  let drag;

  function pointerDown(event) {
    onPress();
    const start = positionOf(event);
    stage.canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, start);
    // The anchor is the corner of the box that stays put. A drag without one pans.
    drag = { start, draws: event.shiftKey, anchor: null, moved: false };
    const point = stage.toPhoto(start);
    const box = selectedBox();
    if (drag.draws) drag.anchor = point;
    else if (box) drag.anchor = oppositeCorner(box, point, stage.scale);
  }

  function pointerMove(event) {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const now = positionOf(event);
    pointers.set(event.pointerId, now);
    if (distance(drag.start, now) > DRAG_THRESHOLD) drag.moved = true;
    const otherId = [...pointers.keys()].find((id) => id !== event.pointerId);
    const otherFinger = pointers.get(otherId);
    if (otherFinger) {
      const pinch = distance(now, otherFinger) / distance(before, otherFinger);
      stage.zoom(pinch, otherFinger);
    } else if (drag.anchor) {
      stage.selection = boxBetween(stage.toPhoto(now), drag.anchor);
      stage.draw();
    } else {
      stage.pan(now[0] - before[0], now[1] - before[1]);
    }
  }

  function pointerUp(event) {
    const wasDown = pointers.delete(event.pointerId);
    if (!wasDown || pointers.size > 0) return;
    if (!drag.moved) onTap(stage.toPhoto(positionOf(event)));
    else if (drag.draws) onDraw(stage.selection);
    else if (drag.anchor) onResize(stage.selection);
  }

  function wheel(event) {
    event.preventDefault();
    const amount = Math.min(Math.abs(event.deltaY) / 300, 0.3);
    stage.zoom(Math.exp(-Math.sign(event.deltaY) * amount), positionOf(event));
  }

  stage.canvas.onpointerdown = pointerDown;
  stage.canvas.onpointermove = pointerMove;
  stage.canvas.onpointerup = pointerUp;
  stage.canvas.onpointercancel = pointerUp;
  stage.canvas.addEventListener("wheel", wheel, { passive: false });
}
