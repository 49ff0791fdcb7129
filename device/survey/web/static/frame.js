// The editor of one frame. Each correction is saved at once, and the server answers
// with the frame as it then is.

import {
  $,
  element,
  pageData,
  post,
  sendChanges,
  showCounts,
  toast,
} from "./common.js";
import { attachGestures } from "./gestures.js";
import { Stage } from "./stage.js";

const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
const certainty = (flower) => (flower.checked ? 1 : flower.guesses[0][1]);

const data = pageData();
const stage = new Stage($("#stage"));
const undoStack = [];
// The N and P keys walk through these ids, the least certain flower first. The
// order is fixed when the page opens, so that checking a flower does not reshuffle it.
const walkOrder = data.frame.flowers
  .toSorted((a, b) => certainty(a) - certainty(b))
  .map((flower) => flower.id);

let frame = data.frame;
let selectedId;
let lastSpecies;
let nudgeTimer;
let queue = Promise.resolve();

const flowerWith = (id) => frame.flowers.find((flower) => flower.id === id);
const selectedFlower = () => flowerWith(selectedId);

// Showing the frame

function show() {
  const flower = selectedFlower();
  if (!nudgeTimer) stage.selection = flower?.box;
  stage.show(frame, 1680);
  showCounts(frame);
  showStanding();
  showHistory();
  $("#chosen").hidden = !flower;
  if (flower) showGuesses(flower);
}

function showStanding() {
  let text = "";
  if (frame.leftOut) {
    text = `Left out of the totals: ${[frame.leftOut, ...frame.doubts].join(", ")}.`;
  } else if (frame.reviewedBy) {
    text = `Reviewed by ${frame.reviewedBy}.`;
  }
  $("#standing").textContent = text;
  $("#standing").hidden = !text;
  $("#standing").className = frame.leftOut ? "warning" : "good";
  $("#conflicts").hidden = !frame.conflicts;
  $("#accept").hidden = !frame.leftOut || frame.leftOut === "retaken";
}

function showHistory() {
  const items = frame.history.map(([who, when, what]) =>
    element("li", {}, `${who} ${what}, ${when}`),
  );
  $("#history").replaceChildren(...items);
}

function showGuesses(flower) {
  const buttons = flower.guesses.map(([name, score], index) => {
    const key = `${index + 1}`;
    const label = `${name} ${score.toFixed(2)} `;
    return element(
      "button",
      { onclick: () => press(key) },
      label,
      element("kbd", {}, key),
    );
  });
  $("#chosen h2").textContent = flower.species;
  $("#guesses").replaceChildren(...buttons);
}

// Saving corrections

// Runs tasks one at a time, so that each sees the frame as the one before left it.
function enqueue(task) {
  queue = queue
    .then(task)
    .catch((error) => toast(error.message))
    .then(show);
}

async function save(change) {
  const saved = await sendChanges([{ frame: frame.id, ...change }]);
  undoStack.push(saved.batch);
  frame = saved.frame;
}

// Changes the selected flower's box or species. A species of null deletes it.
function fixFlower(fields) {
  const id = selectedId;
  lastSpecies = fields.species ?? lastSpecies;
  enqueue(async () => {
    const flower = flowerWith(id);
    if (!flower) return;
    const { box, species } = flower;
    await save({ action: "flower", flower: id, box, species, ...fields });
  });
}

function addFlower(box) {
  enqueue(async () => {
    const commonest = frame.counts[0]?.[0];
    const species = lastSpecies ?? commonest ?? data.unknown;
    await save({ action: "flower", box, species });
    selectedId = frame.flowers.at(-1).id;
    walkOrder.push(selectedId);
  });
}

function addFlowerInMiddle() {
  const [x, y] = stage.middle;
  addFlower([...stage.toPhoto([x - 30, y - 30]), ...stage.toPhoto([x + 30, y + 30])]);
}

function pickGuess(index) {
  const guess = selectedFlower()?.guesses[index];
  if (guess) fixFlower({ species: guess[0] });
}

async function acceptFrame() {
  if (!$("#accept").hidden) await save({ action: "accepted" });
}

async function undo() {
  if (!undoStack.length) return;
  frame = await post(`/api/undo/${undoStack.pop()}?frame=${frame.id}`);
}

// Selecting and moving flowers

// Selects the next flower of the walk, or with a step of -1, the previous one.
function walk(step) {
  // A flower that has just been deleted keeps its place, so the walk goes on from it.
  const ids = walkOrder.filter((id) => id === selectedId || flowerWith(id));
  const current = ids.indexOf(selectedId);
  if (current < 0) selectedId = ids.at(step > 0 ? 0 : -1);
  else selectedId = ids.at((current + step) % ids.length);
  const flower = selectedFlower();
  if (flower) {
    const shownSize = Math.min(...stage.middle) / 2.5;
    stage.lookAt(centre(flower.box), shownSize / Math.sqrt(area(flower.box)));
  }
}

// Selects the smallest flower whose box holds a point, or none.
function selectAt([x, y]) {
  const under = frame.flowers.filter(
    ({ box: [left, top, right, bottom] }) =>
      left <= x && x <= right && top <= y && y <= bottom,
  );
  under.sort((a, b) => area(a.box) - area(b.box));
  selectedId = under[0]?.id;
  show();
}

// Moves or resizes the selected box, or without one, pans the photo. Arrow keys that
// are pressed in quick succession are saved as one correction.
function nudge([right, down], resize) {
  if (!selectedFlower()) {
    stage.pan(-60 * right, -60 * down);
    return;
  }
  const moves = resize ? [-right, -down, right, down] : [right, down, right, down];
  stage.selection = stage.selection.map(
    (edge, index) => edge + (3 * moves[index]) / stage.scale,
  );
  clearTimeout(nudgeTimer);
  nudgeTimer = setTimeout(saveNudges, 400);
}

function saveNudges() {
  if (!nudgeTimer) return;
  clearTimeout(nudgeTimer);
  nudgeTimer = null;
  fixFlower({ box: stage.selection });
}

// Keys, buttons and pointers

const KEYS = {
  n: () => walk(1),
  p: () => walk(-1),
  u: () => fixFlower({ species: data.unknown }),
  s: () => $("#chosen input").focus(),
  delete: () => fixFlower({ species: null }),
  backspace: () => fixFlower({ species: null }),
  a: addFlowerInMiddle,
  z: () => enqueue(undo),
  r: () => enqueue(() => save({ action: "review", seen: frame.version })),
  k: () => enqueue(acceptFrame),
  v: () => enqueue(() => save({ action: "voided" })),
  "]": () => enqueue(() => location.assign(`/review/next?after=${frame.id}`)),
  "+": () => stage.zoom(1.5),
  "=": () => stage.zoom(1.5),
  "-": () => stage.zoom(1 / 1.5),
  0: () => stage.fit(),
  escape: () => (selectedId = null),
};
for (const number of [1, 2, 3, 4, 5]) KEYS[number] = () => pickGuess(number - 1);
const ARROWS = {
  arrowleft: [-1, 0],
  arrowright: [1, 0],
  arrowup: [0, -1],
  arrowdown: [0, 1],
};

function press(key, shift = false) {
  if (ARROWS[key]) {
    nudge(ARROWS[key], shift);
  } else {
    saveNudges();
    KEYS[key]();
  }
  show();
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input")) {
    if (key === "escape") stage.root.focus();
    return;
  }
  const isKnown = KEYS[key] || ARROWS[key];
  // Shortcuts are left to the browser, except Ctrl+Z.
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (!isKnown || isShortcut) return;
  event.preventDefault();
  press(key, event.shiftKey);
});
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => press(button.dataset.key);
}
$("#chosen form").onsubmit = (event) => {
  event.preventDefault();
  fixFlower({ species: $("#chosen input").value });
  event.target.reset();
  stage.root.focus();
};
attachGestures(stage, {
  onPress: saveNudges,
  selectedBox: () => selectedFlower()?.box,
  onDraw: addFlower,
  onResize: (box) => fixFlower({ box }),
  onTap: selectAt,
});

show();
stage.image.decode().then(
  // If the full size fails to load, the smaller photo simply stays.
  () => stage.loadFullSize().catch(() => {}),
  () => toast("The photo is not here: it was freed, or has not been synced yet."),
);
