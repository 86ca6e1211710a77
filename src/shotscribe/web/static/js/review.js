// Correcting captions without leaving the review list.

import "./editing.js";
import { find, on, toast, whileBusy } from "./page.js";
import { address, call, fragment } from "./server.js";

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

function settle(row, saved) {
  find(".caption", row).textContent = saved.caption;
  find(".badge.done", row).hidden = !saved.corrected;
  find(".reasons", row).hidden = find("[data-confirm]", row).hidden = saved.corrected;
  find("[data-form]", row.nextElementSibling ?? row).focus();
}

on("click", "[data-confirm]", (button) =>
  whileBusy(button, async () => {
    const [row, shot] = [button.closest(".doubt"), { key: button.dataset.key, time_s: Number(button.dataset.confirm) }];
    const now = await call("GET", address("/api/shot", shot));
    if (now.caption !== find(".caption", row).textContent) {
      toast("This caption has changed since the page was loaded.");
      return settle(row, now);
    }
    const author = localStorage.getItem("author") ?? "";
    settle(row, await call("POST", "/api/edits", { ...shot, seen: now.revision, author, confirm: true }));
  }),
);

on("edit-closed", ".doubt", (row, { detail: saved }) => {
  find("form", row).remove();
  find(".reading", row).hidden = false;
  if (saved) settle(row, saved);
  else find("[data-form]", row).focus();
});
