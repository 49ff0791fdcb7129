import { $, pageData, post, showCounts, sleep, toast } from "./common.js";
import { Stage } from "./stage.js";

const { tunes } = pageData();
const stage = new Stage($("#stage"));
const buttons = document.querySelectorAll("[data-order]");
const DOUBLE_TAP_MS = 700;
let state, frame, heard, audio, sending, aiming;
let orders = 0;

function play(tune) {
  navigator.vibrate?.(tune === "saved" || tune === "plot" ? 60 : [200, 80, 200, 80, 200]);
  if (!audio) return;
  let at = audio.currentTime;
  for (const [hertz, seconds] of tunes[tune]) {
    const note = new OscillatorNode(audio, { frequency: hertz });
    note.connect(audio.destination);
    note.start(at);
    note.stop((at += seconds));
  }
}

function show(latest) {
  state = latest;
  if (state.frame !== "same") {
    if (state.frame?.id !== frame?.id) aiming = false;
    frame = state.frame;
  }
  const accuracy = state.fix?.accuracy_m;
  const gauges = { ...state, fix: !state.fix ? "none" : accuracy ? `±${Math.ceil(accuracy)} m` : "yes" };
  for (const name of ["fix", "room", "waiting", "unsynced", "site"]) $(`#${name}`).textContent = gauges[name];
  $("#fix").className = state.fix ? "" : "bad";
  $("#room").className = state.room < 50 ? "bad" : "";
  $("#plot").textContent = `Plot ${state.plot}`;
  Object.assign($("#verdict"), state.busy ? { textContent: "Hold still…", className: "" } : { textContent: state.news.text, className: state.news.tune });
  if (heard && heard !== state.news.id) play(state.news.tune);
  heard = state.news.id;
  for (const button of buttons) button.disabled = sending || state.busy || (button.dataset.order === "retake" && !frame);
  $("[data-order=accept]").hidden = !["doubtful", "repeated"].includes(frame?.leftOut);
  $("#result").hidden = !frame;
  $("#stage").hidden = !frame || aiming;
  if (frame) stage.show(frame, 840), showCounts(frame);
}

function offline() {
  Object.assign($("#verdict"), { textContent: "No connection to the rig. What it saved is safe.", className: "problem" });
  for (const button of buttons) button.disabled = true;
}

async function order(name) {
  if (sending || !state) return;
  audio ??= new AudioContext(); // Browsers allow sound only after a tap.
  navigator.wakeLock?.request().catch(() => {});
  [sending, orders] = [true, orders + 1];
  show(state);
  const pause = sleep(DOUBLE_TAP_MS);
  // Few tries: a shot that comes late would show other ground.
  await post(`/api/field/${name}?turn=${state.turn}`, undefined, { tries: 2, waitMs: 1500 }).then(show, (error) => toast(error.message));
  await pause;
  sending = false;
}

async function follow() {
  for (;; await sleep(state?.busy || sending || frame?.status === "waiting" ? 200 : 700)) {
    const before = orders;
    try {
      const response = await fetch(`/api/field?have=${encodeURIComponent(frame?.version ?? "")}`, { signal: AbortSignal.timeout(4000) });
      if (response.status === 401) location.assign("/login");
      const latest = await response.json();
      if (before === orders) show(latest); // Otherwise it is older than the order's own answer.
    } catch {
      offline();
    }
  }
}

async function aim() {
  for (;; await sleep(150)) {
    if (document.hidden) continue;
    try {
      const response = await fetch("/api/field/live", { signal: AbortSignal.timeout(8000) });
      if (response.status !== 200) {
        await sleep(500);
        continue;
      }
      const shown = $("#live").src;
      $("#live").src = URL.createObjectURL(await response.blob());
      URL.revokeObjectURL(shown);
    } catch {
      await sleep(1000);
    }
  }
}

for (const button of buttons) button.onclick = () => order(button.dataset.order);
$("#views").onclick = () => {
  aiming = !aiming;
  show(state);
};
follow();
aim();
