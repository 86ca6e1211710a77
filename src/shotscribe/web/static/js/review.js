// Correcting captions without leaving the review list.

import "./editing.js";
import { find, on, whileBusy } from "./page.js";
import { fragment } from "./server.js";

on("click", "[data-form]", (button) =>
  whileBusy(button, async () => {
    const form = await fragment(button.dataset.form);
    const row = button.closest(".doubt");
    find(".reading", row).hidden = true;
    find(".reading", row).after(form);
    form.hidden = false;
    form.caption.focus();
  }),
);

on("edit-closed", ".doubt", (row, { detail: saved }) => {
  find("form", row).remove();
  find(".reading", row).hidden = false;
  if (saved) {
    find(".caption", row).textContent = saved.caption;
    find(".badge.done", row).hidden = !saved.corrected;
    find(".reasons", row).hidden = saved.corrected;
  }
  find("[data-form]", (saved && row.nextElementSibling) || row).focus();
});
