import { $, post, sendChanges, toast } from "./common.js";

const boxes = [...document.querySelectorAll("[data-flower]")];
const report = (error) => toast(error.message);

async function setTicked(species) {
  const changes = boxes.filter((box) => box.checked).map((box) => ({ ...JSON.parse(box.dataset.flower), action: "flower", species }));
  if (!changes.length) return toast("Tick some flowers first.");
  sessionStorage.lastBatch = (await sendChanges(changes)).batch;
  location.reload();
}

if (boxes.length) {
  const { species, unknown } = $("#actions").dataset;
  $("#all").onclick = () => {
    const tick = !boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = tick;
  };
  $("#confirm").onclick = () => setTicked(species).catch(report);
  $("#unknown").onclick = () => setTicked(unknown).catch(report);
  $("#delete").onclick = () => setTicked(null).catch(report);
  $("#actions").onsubmit = (event) => {
    event.preventDefault();
    setTicked($("#actions input").value).catch(report);
  };
}

if (sessionStorage.lastBatch && $("#undo")) {
  $("#undo").hidden = false;
  $("#undo").onclick = async () => {
    await post(`/api/undo/${sessionStorage.lastBatch}`).catch(report);
    delete sessionStorage.lastBatch;
    location.reload();
  };
}
