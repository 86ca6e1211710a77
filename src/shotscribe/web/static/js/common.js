// Menus, filters, the search key, timecodes and the Back button, on every page.

import "./timecode.js";
import { find, findAll, on, bindShortcuts } from "./dom.js";

function closeMenus(except) {
  for (const menu of findAll(".menu[open]")) if (menu !== except) menu.open = false;
}

bindShortcuts({ "/": () => find("[role=search] [name=q]")?.select() });
on("change", "[data-submits]", (control) => control.form.requestSubmit());
on("click", "html", (_, event) => closeMenus(event.target.closest("summary")?.parentElement));
on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  closeMenus();
  find("summary", menu).focus();
});

// After Back a page shows what the server has now. Browsers would restore the old page, or what was in its fields.
for (const field of findAll(":is(input, select, textarea):not([autocomplete])")) field.setAttribute("autocomplete", "off");
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.body.hidden = true; // its user may have signed out since
  location.reload();
});
