// Editing a deck. Each change shows at once, and is sent as an operation on a slide's id.

import { createElement, find, findAll, on } from "./dom.js";
import { withQuery, callApi } from "./api.js";
import { choice, deckUrl, enqueue, leave, refresh, saver, send } from "./deck_saving.js";
import { fieldOf, list, slideOf, titleField } from "./deck_view.js";

const DOUBLE_TAP_MS = 400;
const conflicts = new WeakMap(); // a field's or a slide's notice
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
const idAfter = (item) => item.nextElementSibling?.dataset.id ?? null;

// Handles a press that moves the slides. The second half of a double click would land on another slide's button.
function onSinglePress(selector, handle) {
  let tappedAt = -Infinity;
  on("click", selector, (button, event) => {
    if (event.detail > 1 || event.timeStamp - tappedAt < DOUBLE_TAP_MS) return;
    if (event.pointerType === "touch") tappedAt = event.timeStamp; // not every browser counts taps
    handle(button, button.closest(".slide"));
  });
}

function add(item) {
  const before = idAfter(item);
  enqueue(() => send({ op: "add", slide: slideOf(item, "defaultValue"), before }));
}

function saveText(field) {
  const item = field.closest(".slide");
  const id = item?.dataset.id ?? "";
  const task = async () => {
    const { name, value, defaultValue } = field;
    try {
      await send({ op: "set", id, field: name, value, seen: defaultValue });
      field.defaultValue = value;
      conflicts.get(field)?.remove();
    } catch (error) {
      const current = error.answer?.current;
      if (!current) throw error;
      const theirs = item ? current.slides.find((slide) => slide.id === id) : current;
      if (theirs) offerBothTexts(field, theirs[name]);
      else offerToPutBack(item);
    }
  };
  enqueue(task, `${id} ${field.name}`);
}

function offerBothTexts(field, theirs) {
  const settle = (text) => () => {
    field.defaultValue = theirs;
    field.value = text ?? field.value;
    field.focus();
    saveText(field);
  };
  const quoted = createElement("blockquote", { dir: "auto" }, theirs || "(empty)");
  const message = `Not saved. In another tab or by somebody else, this ${field.name} has been changed to:`;
  showConflict(field, field.closest(".heading") ?? field, [message, quoted], { "Keep mine": settle(), "Take theirs": settle(theirs) });
}

function offerToPutBack(item) {
  const putBack = () => {
    add(item);
    for (const name of ["heading", "text"]) saveText(fieldOf(item, name));
    fieldOf(item, "heading").focus();
  };
  const message = "Not saved. In another tab or by somebody else, this slide has been removed.";
  showConflict(item, fieldOf(item, "text"), [message], { "Put it back": putBack, "Let it go": () => item.remove() });
}

function showConflict(subject, place, content, actions) {
  const notice = createElement("div", { className: "notice failed conflict" }, ...content);
  const buttons = Object.entries(actions).map(([label, act]) => choice(label, () => (notice.remove(), act())));
  notice.append(createElement("div", { className: "row" }, ...buttons));
  notice.setAttribute("role", "alert");
  conflicts.get(subject)?.remove();
  conflicts.set(subject, notice);
  place.after(notice);
  notice.scrollIntoView({ block: "nearest" });
}

on("input", ".deck-title, .slide :is([name=heading], [name=text])", saveText);
onSinglePress("[data-move]", (button, item) => {
  if (button.dataset.move === "up") item.previousElementSibling && item.after(item.previousElementSibling);
  else item.nextElementSibling && item.before(item.nextElementSibling);
  button.scrollIntoView({ block: "nearest" });
  const before = idAfter(item);
  enqueue(() => send({ op: "move", id: item.dataset.id, before }));
});
onSinglePress("[data-remove]", (button, item) => {
  const place = findAll(".slide").indexOf(item);
  const undo = choice("Undo the removal", () => {
    list.insertBefore(item, list.children[place] ?? null);
    undo.remove();
    button.focus();
    add(item);
  });
  item.remove();
  find("#undo").replaceChildren(undo);
  undo.focus({ preventScroll: true });
  enqueue(() => send({ op: "remove", id: item.dataset.id }));
});
onSinglePress("[data-add-text]", () => {
  const item = find("#text-slide").content.firstElementChild.cloneNode(true);
  item.dataset.id = newId();
  list.append(item);
  fieldOf(item, "heading").focus();
  add(item);
});
// Whatever a link leads to, a show or a download, has the latest changes.
on("click", "a[href]:not([href^='#'])", async (link, event) => {
  if (!saver.isPending || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if ((await saver.flush()) && !find(".conflict")) link.click();
});
on("click", "[data-delete]", async (button) => {
  if (!confirm(`Delete “${titleField.value || "Untitled"}”? The videos are not touched.`)) return;
  await saver.flush();
  const answer = await saver.submit(button, () => callApi("DELETE", withQuery(deckUrl, { seen: list.dataset.revision })));
  if (answer === undefined) refresh();
  else leave("/decks");
});
addEventListener("focus", refresh);
document.addEventListener("visibilitychange", () => (document.hidden ? saver.flush() : refresh()));
