import { $, element, pageData, post, sendChanges, showCounts, toast } from "./common.js";
import { Stage } from "./stage.js";

const data = pageData();
const stage = new Stage($("#stage"));
const undoable = [];
let frame, chosenOrigin, lastSpecies, nudging;
let work = Promise.resolve();

const same = (a, b) => `${a}` === `${b}`;
const chosen = () => frame.flowers.find((flower) => same(flower.origin, chosenOrigin));
const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
// The order of the walk is fixed when the page opens, so that checking a flower does not reshuffle it.
const certainty = (flower) => (flower.checked ? 1 : flower.guesses[0][1]);
const walk = data.frame.flowers.toSorted((a, b) => certainty(a) - certainty(b)).map((flower) => flower.origin);

function show(latest = frame) {
  frame = latest;
  const flower = chosen();
  if (!nudging) stage.marked = flower?.box;
  stage.show(frame, 1680);
  showCounts(frame);
  const leftOut = frame.leftOut && `Left out of the totals: ${[frame.leftOut, ...frame.doubts].join(", ")}.`;
  const standing = leftOut || (frame.reviewedBy && `Reviewed by ${frame.reviewedBy}.`);
  Object.assign($("#standing"), { textContent: standing, hidden: !standing, className: leftOut ? "warning" : "good" });
  $("#accept").hidden = !frame.leftOut || frame.leftOut === "retaken";
  $("#history").replaceChildren(...frame.history.map(([who, when, what]) => element("li", {}, `${who} ${what}, ${when}`)));
  $("#chosen").hidden = !flower;
  if (!flower) return;
  $("#chosen h2").textContent = flower.species;
  $("#guesses").replaceChildren(...flower.guesses.map(([name, score], index) =>
    element("button", { onclick: () => press(`${index + 1}`) }, `${name} ${score.toFixed(2)} `, element("kbd", {}, `${index + 1}`))));
}

// Changes go one at a time, each built from the frame as the one before left it.
function inTurn(task) {
  work = work.then(task).catch((error) => toast(error.message)).then(() => show());
}

function change(build, then = () => {}) {
  inTurn(async () => {
    const fields = build();
    if (!fields) return;
    const sent = await sendChanges([{ frame: frame.id, ...fields }]);
    undoable.push(sent.batch);
    frame = sent.frame;
    then();
  });
}

function fix(fields) {
  const origin = chosenOrigin;
  lastSpecies = fields.species ?? lastSpecies;
  change(() => {
    const flower = frame.flowers.find((other) => same(other.origin, origin));
    return flower && { action: "flower", origin, box: flower.box, species: flower.species, ...fields };
  });
}

function add(box) {
  change(() => ({ action: "flower", box, species: lastSpecies ?? frame.counts[0]?.[0] ?? data.unknown }), () => {
    chosenOrigin = frame.flowers.at(-1).origin;
    walk.push(chosenOrigin);
  });
}

function step(by) {
  const present = walk.filter((origin) => same(origin, chosenOrigin) || frame.flowers.some((flower) => same(flower.origin, origin)));
  const index = present.findIndex((origin) => same(origin, chosenOrigin));
  chosenOrigin = present.at((index < 0 ? Math.min(by, 0) : index + by) % present.length);
  const flower = chosen();
  if (flower) stage.lookAt(centre(flower.box), Math.min(...stage.middle) / 2.5 / Math.sqrt(area(flower.box)));
}

// Arrow presses are gathered into one correction.
function nudge(right, down, resize) {
  if (!chosen()) return stage.pan(-60 * right, -60 * down);
  const move = [resize ? -right : right, resize ? -down : down, right, down];
  stage.marked = stage.marked.map((edge, index) => edge + (3 * move[index]) / stage.scale);
  clearTimeout(nudging);
  nudging = setTimeout(settle, 400);
}

function settle() {
  if (!nudging) return;
  clearTimeout(nudging);
  nudging = null;
  fix({ box: stage.marked });
}

const KEYS = {
  n: () => step(1),
  p: () => step(-1),
  u: () => fix({ species: data.unknown }),
  s: () => $("#chosen input").focus(),
  delete: () => fix({ species: null }),
  backspace: () => fix({ species: null }),
  a: () => add([-30, 30].flatMap((reach) => stage.toPhoto(stage.middle.map((side) => side + reach)))),
  z: () => inTurn(async () => undoable.length && (frame = await post(`/api/undo/${undoable.pop()}?frame=${frame.id}`))),
  r: () => change(() => ({ action: "review", seen: frame.version })),
  k: () => change(() => !$("#accept").hidden && { action: "accepted" }),
  v: () => change(() => ({ action: "voided" })),
  "]": () => inTurn(() => location.assign(`/review/next?after=${frame.id}`)),
  "+": () => stage.zoom(1.5),
  "=": () => stage.zoom(1.5),
  "-": () => stage.zoom(1 / 1.5),
  0: () => stage.fit(),
  escape: () => (chosenOrigin = null),
};
for (const number of [1, 2, 3, 4, 5]) {
  KEYS[number] = () => chosen()?.guesses[number - 1] && fix({ species: chosen().guesses[number - 1][0] });
}
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

function press(key, shift) {
  if (ARROWS[key]) nudge(...ARROWS[key], shift);
  else settle(), KEYS[key]();
  show();
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input")) return key === "escape" && stage.root.focus();
  if (!(KEYS[key] || ARROWS[key]) || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  event.preventDefault();
  press(key, event.shiftKey);
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => press(button.dataset.key);
$("#chosen form").onsubmit = (event) => {
  event.preventDefault();
  fix({ species: $("#chosen input").value });
  event.target.reset();
  stage.root.focus();
};

const pointers = new Map();
let drag;
const where = (event) => [event.offsetX, event.offsetY];
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

stage.canvas.onpointerdown = (event) => {
  settle();
  stage.canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, where(event));
  const point = stage.toPhoto(where(event));
  const box = chosen()?.box;
  const corners = box ? [[0, 1], [2, 1], [0, 3], [2, 3]].map(([x, y]) => [box[x], box[y]]) : [];
  const grabbed = corners.findIndex((corner) => apart(corner, point) * stage.scale < 14);
  drag = { start: where(event), draws: event.shiftKey, anchor: event.shiftKey ? point : grabbed >= 0 && corners[3 - grabbed] };
};
stage.canvas.onpointermove = (event) => {
  const [before, now] = [pointers.get(event.pointerId), where(event)];
  if (!before) return;
  pointers.set(event.pointerId, now);
  drag.moved ||= apart(drag.start, now) > 4;
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (other) stage.zoom(apart(now, other) / apart(before, other), other);
  else if (!drag.anchor) stage.pan(now[0] - before[0], now[1] - before[1]);
  else {
    const point = stage.toPhoto(now);
    stage.marked = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(point[axis], drag.anchor[axis])));
    stage.draw();
  }
};
stage.canvas.onpointerup = stage.canvas.onpointercancel = (event) => {
  if (!pointers.delete(event.pointerId) || pointers.size) return;
  if (drag.moved && drag.anchor) return drag.draws ? add(stage.marked) : fix({ box: stage.marked });
  if (drag.moved) return;
  const [x, y] = stage.toPhoto(where(event));
  const under = frame.flowers.filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
  chosenOrigin = under.sort((a, b) => area(a.box) - area(b.box))[0]?.origin;
  show();
};
stage.canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  stage.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.3)), where(event));
}, { passive: false });

show(data.frame);
stage.image.decode().then(() => stage.sharpen(), () => toast("The photo is not here: it was freed, or has not been synced yet.")).catch(() => {});
