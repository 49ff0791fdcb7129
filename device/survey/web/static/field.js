// The field screen. It polls the rig for its state and live view, and sends it orders.

import { $, pageData, post, showCounts, sleep, toast } from "./common.js";
import { Stage } from "./stage.js";

const DOUBLE_TAP_MS = 700;
const LOW_ROOM_PHOTOS = 50;

const { tunes } = pageData();
const stage = new Stage($("#stage"));
const buttons = document.querySelectorAll("[data-order]");

let state; // This is the rig's latest answer.
let frame; // This is the last frame that was saved at this plot.
let lastNewsId;
let audio;
let sending = false;
let ordersSent = 0;
let aiming = false; // While this is true, the live view hides the last frame.

function play(tune) {
  const isGoodNews = tune === "saved" || tune === "plot";
  navigator.vibrate?.(isGoodNews ? 60 : [200, 80, 200, 80, 200]);
  if (!audio) return;
  let time = audio.currentTime;
  for (const [hertz, seconds] of tunes[tune]) {
    const note = new OscillatorNode(audio, { frequency: hertz });
    note.connect(audio.destination);
    note.start(time);
    time += seconds;
    note.stop(time);
  }
}

function show(latest) {
  state = latest;
  if (state.frame !== "same") {
    if (state.frame?.id !== frame?.id) aiming = false;
    frame = state.frame;
  }
  showGauges();
  showNews();
  showButtons();
  $("#result").hidden = !frame;
  $("#stage").hidden = !frame || aiming;
  if (frame) {
    stage.show(frame, 840);
    showCounts(frame);
  }
}

function showGauges() {
  for (const name of ["room", "waiting", "unsynced", "site"]) {
    $(`#${name}`).textContent = state[name];
  }
  $("#fix").textContent = describeFix(state.fix);
  $("#fix").className = state.fix ? "" : "bad";
  $("#room").className = state.room < LOW_ROOM_PHOTOS ? "bad" : "";
  $("#plot").textContent = `Plot ${state.plot}`;
}

function describeFix(fix) {
  if (!fix) return "none";
  if (!fix.accuracy_m) return "yes";
  return `±${Math.ceil(fix.accuracy_m)} m`;
}

function showVerdict(text, className) {
  $("#verdict").textContent = text;
  $("#verdict").className = className;
}

function showNews() {
  if (state.busy) showVerdict("Hold still…", "");
  else showVerdict(state.news.text, state.news.tune);
  // The news that is there when the page opens is old, and makes no sound.
  if (lastNewsId && lastNewsId !== state.news.id) play(state.news.tune);
  lastNewsId = state.news.id;
}

function showButtons() {
  for (const button of buttons) {
    const nothingToRetake = button.dataset.order === "retake" && !frame;
    button.disabled = sending || state.busy || nothingToRetake;
  }
  $("[data-order=accept]").hidden = !["doubtful", "repeated"].includes(frame?.leftOut);
}

function showOffline() {
  showVerdict("No connection to the rig. What it saved is safe.", "problem");
  for (const button of buttons) button.disabled = true;
}

async function sendOrder(name) {
  if (sending || !state) return;
  audio ??= new AudioContext(); // Browsers allow sound only after a tap.
  navigator.wakeLock?.request().catch(() => {});
  sending = true;
  ordersSent += 1;
  show(state);
  const doubleTapPause = sleep(DOUBLE_TAP_MS);
  // It is tried only briefly, because a shot that comes late would show other ground.
  const url = `/api/field/${name}?turn=${state.turn}`;
  await post(url, undefined, { tries: 2, waitMs: 1500 }).then(show, (error) =>
    toast(error.message),
  );
  await doubleTapPause;
  sending = false;
}

async function pollState() {
  while (true) {
    const ordersBefore = ordersSent;
    try {
      const have = encodeURIComponent(frame?.version ?? "");
      const response = await fetch(`/api/field?have=${have}`, {
        signal: AbortSignal.timeout(4000),
      });
      if (response.status === 401) location.assign("/login");
      const latest = await response.json();
      // If an order went out meanwhile, that order's own answer is newer than this one.
      if (ordersSent === ordersBefore) show(latest);
    } catch {
      showOffline();
    }
    const changeExpected = state?.busy || sending || frame?.status === "waiting";
    await sleep(changeExpected ? 200 : 700);
  }
}

async function pollLiveView() {
  while (true) {
    if (!document.hidden) await refreshLiveView();
    await sleep(150);
  }
}

async function refreshLiveView() {
  try {
    const response = await fetch("/api/field/live", {
      signal: AbortSignal.timeout(8000),
    });
    if (response.status !== 200) {
      await sleep(500);
      return;
    }
    const previous = $("#live").src;
    $("#live").src = URL.createObjectURL(await response.blob());
    URL.revokeObjectURL(previous);
  } catch {
    await sleep(1000);
  }
}

for (const button of buttons) button.onclick = () => sendOrder(button.dataset.order);
$("#views").onclick = () => {
  aiming = !aiming;
  show(state);
};
pollState();
pollLiveView();
