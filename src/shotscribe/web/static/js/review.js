// Correcting captions without leaving the review list.

import "./editing.js";
import { find, on, toast, whileBusy } from "./dom.js";
import { withQuery, callApi, fetchFragment } from "./api.js";

on("click", "[data-form]", (button) =>
  whileBusy(button, async () => {
    const form = await fetchFragment(button.dataset.form);
    const row = button.closest(".review-item");
    find(".read-view", row).hidden = true;
    find(".read-view", row).after(form);
    form.hidden = false;
    form.caption.focus();
  }),
);

function showSavedCaption(row, saved) {
  find(".caption", row).textContent = saved.caption;
  find(".badge.done", row).hidden = !saved.corrected;
  find(".reasons", row).hidden = find("[data-confirm]", row).hidden = saved.corrected;
  find("[data-form]", row.nextElementSibling ?? row).focus();
}

on("click", "[data-confirm]", (button) =>
  whileBusy(button, async () => {
    const [row, shot] = [button.closest(".review-item"), { key: button.dataset.key, time_s: Number(button.dataset.confirm) }];
    const now = await callApi("GET", withQuery("/api/shot", shot));
    if (now.caption !== find(".caption", row).textContent) {
      toast("This caption has changed since the page was loaded.");
      return showSavedCaption(row, now);
    }
    const author = localStorage.getItem("author") ?? "";
    showSavedCaption(row, await callApi("POST", "/api/edits", { ...shot, seen: now.revision, author, confirm: true }));
  }),
);

on("edit-closed", ".review-item", (row, { detail: saved }) => {
  find("form", row).remove();
  find(".read-view", row).hidden = false;
  if (saved) showSavedCaption(row, saved);
  else find("[data-form]", row).focus();
});
