// Opens the search page's filter panel, which a narrow screen has no room to show all the time.

import { on } from "./dom.js";

on("click", "[aria-controls=facets]", (button) => {
  const isOpen = document.getElementById("facets").classList.toggle("open");
  button.ariaExpanded = String(isOpen);
});
