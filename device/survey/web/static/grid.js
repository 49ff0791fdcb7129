// The grid of crops, in which many flowers of one species are corrected at once.

import { $, post, sendChanges, toast } from "./common.js";

const checkboxes = [...document.querySelectorAll("[data-flower]")];
const showError = (error) => toast(error.message);

// Gives the ticked flowers a species, or with null, deletes them.
async function setTicked(species) {
  const changes = checkboxes
    .filter((box) => box.checked)
    .map((box) => ({ ...JSON.parse(box.dataset.flower), action: "flower", species }));
  if (!changes.length) return toast("Tick some flowers first.");
  sessionStorage.lastBatch = (await sendChanges(changes)).batch;
  location.reload();
}

if (checkboxes.length) {
  const { species, unknown } = $("#actions").dataset;
  $("#all").onclick = () => {
    const tick = !checkboxes.every((box) => box.checked);
    for (const box of checkboxes) box.checked = tick;
  };
  $("#confirm").onclick = () => setTicked(species).catch(showError);
  $("#unknown").onclick = () => setTicked(unknown).catch(showError);
  $("#delete").onclick = () => setTicked(null).catch(showError);
  $("#actions").onsubmit = (event) => {
    event.preventDefault();
    setTicked($("#actions input").value).catch(showError);
  };
}

if (sessionStorage.lastBatch && $("#undo")) {
  $("#undo").hidden = false;
  $("#undo").onclick = async () => {
    await post(`/api/undo/${sessionStorage.lastBatch}`).catch(showError);
    delete sessionStorage.lastBatch;
    location.reload();
  };
}
