// Menus, filters and the search key, on every page.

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
