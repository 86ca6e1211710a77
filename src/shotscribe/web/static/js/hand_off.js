// Downloads a deck for an editing suite. The handles and the media folder are remembered, as they belong to the suite.

import { find, findAll, on } from "./dom.js";
import { saver } from "./deck_saving.js";

const dialog = find("#hand-off");
const fields = findAll("input", dialog);

on("click", "[data-hand-off]", async () => {
  if (!(await saver.flush())) return;
  for (const field of fields) field.value = localStorage.getItem(field.name) ?? field.value;
  dialog.showModal();
});
on("click", "#hand-off [data-cancel]", () => dialog.close());
on("submit", "#hand-off form", () => fields.forEach((field) => localStorage.setItem(field.name, field.value)));
