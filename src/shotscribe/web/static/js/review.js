// Correcting and approving captions without leaving the review list.

import { callApi, fetchFragment, withQuery } from "./api.js";
import { find, findAll, on, whileBusy } from "./dom.js";
import { openForm } from "./editing.js";

on("click", "[data-form]", (button) =>
  whileBusy(button, async () => {
    const form = await fetchFragment(button.dataset.form);
    const view = button.closest(".read-view");
    view.hidden = true;
    view.after(form);
    openForm(form);
  }),
);

function show(row, shot) {
  const isReviewed = shot.corrected || shot.approved;
  find(".caption", row).textContent = row.dataset.caption = shot.caption;
  find(".caption", row).classList.toggle("unsure", shot.caption_unsure);
  for (const part of findAll(".doubts, [data-confirm]", row)) part.hidden = isReviewed;
  find(".badge.done", row).hidden = !isReviewed;
  find("[data-unconfirm]", row).hidden = !shot.approved;
  return isReviewed;
}

on("shot-edited", ".review-item", async (row, { detail: answer }) => {
  find("form", row)?.remove();
  find(".read-view", row).hidden = false;
  if (answer) return find("[data-form]", (show(row, answer) && row.nextElementSibling) || row).focus();
  find("[data-form]", row).focus();
  const { key, time } = find("[data-confirm]", row).dataset;
  show(row, await callApi("GET", withQuery("/api/shot", { key, time_s: time }))); // somebody else's version may stand
});
