// The list of conflicts, in which one side of each is kept.

import { post, toast } from "./common.js";

// The page is loaded again after a refusal too, so that it shows what is true now.
if (sessionStorage.settlingError) toast(sessionStorage.settlingError);
delete sessionStorage.settlingError;

const buttons = document.querySelectorAll("[data-settle]");
for (const button of buttons) {
  button.onclick = async () => {
    for (const other of buttons) other.disabled = true;
    await post(`/api/settle/${button.dataset.settle}`).catch(
      (error) => (sessionStorage.settlingError = error.message),
    );
    location.reload();
  };
}
