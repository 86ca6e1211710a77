// Shows two versions of a text side by side, and makes the user choose. No key that saved the form chooses either.

import { createElement, find, on } from "./dom.js";

// The second click of a double click on Save may land on a choice that has just appeared under the pointer.
on("click", "#conflict button", (_, event) => event.detail > 1 && event.preventDefault());

function entries(version, other) {
  return Object.entries(version)
    .filter(([label, text]) => text || other[label])
    .map(([label, text]) => {
      const className = text === other[label] ? "multiline muted" : "multiline";
      return createElement("div", {}, createElement("dt", {}, label), createElement("dd", { className, dir: "auto" }, text || "Empty"));
    });
}

// `theirs` and `mine` give each field's text by its label. Resolves to "theirs", "mine", or "" to go on editing.
export function chooseVersion({ cause, owner, image, theirs, mine }) {
  const dialog = find("#conflict");
  find("h2", dialog).textContent = cause;
  find(".theirs h3", dialog).textContent = owner;
  find(".theirs dl", dialog).replaceChildren(...entries(theirs, mine));
  find(".mine dl", dialog).replaceChildren(...entries(mine, theirs));
  find(".frame", dialog).replaceChildren(...(image ? [createElement("img", { src: image, alt: "The shot as it is cut now" })] : []));
  dialog.returnValue = "";
  dialog.showModal();
  find("h2", dialog).focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
