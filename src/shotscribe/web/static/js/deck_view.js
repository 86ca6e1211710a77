// The slides that the deck page shows, and how it takes in what others have changed.
// A field's defaultValue is the text that the server has, so a field whose value differs holds unsaved work.

import { find, findAll } from "./dom.js";

export const list = find(".slides");
export const titleField = find(".deck-title");
export const fieldOf = (item, name) => find(`[name=${name}]`, item);

// The server tidies spaces, which mustn't vanish under somebody who is typing.
const squeeze = (text) => text.trim().replace(/\s+/g, " ");
const isUnsaved = (field) => field.value !== field.defaultValue;
const holdsWork = (item) => find(".conflict", item) || findAll("[name=heading], [name=text]", item).some(isUnsaved);

// Returns a slide as the API takes it, with the `value` or the `defaultValue` of its fields.
export function slideOf(item, property = "value") {
  const [heading, text] = ["heading", "text"].map((name) => fieldOf(item, name)[property]);
  return { ...JSON.parse(item.dataset.shot), id: item.dataset.id, heading, text };
}

export function isShown(deck) {
  const outline = (title, slides) =>
    JSON.stringify([squeeze(title), slides.map((s) => [s.id, s.key, s.start_s, s.end_s, squeeze(s.heading), squeeze(s.text)])]);
  const shown = [...list.children].map((item) => slideOf(item, "defaultValue"));
  return outline(deck.title, deck.slides) === outline(titleField.defaultValue, shown);
}

// Makes the page match a newly rendered list of slides, and leaves the focus and unsaved work where they are.
export function merge(fresh) {
  const focused = document.activeElement;
  const shown = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const items = [...fresh.children].map((item) => (shown.has(item.dataset.id) ? update(shown.get(item.dataset.id), item) : item));
  [...list.children].forEach((item, place) => {
    if (items.includes(item)) return;
    if (holdsWork(item)) items.splice(place, 0, item);
    else item.remove();
  });
  items.forEach((item, place) => list.children[place] === item || list.insertBefore(item, list.children[place] ?? null));
  updateField(titleField, fresh.dataset.deckTitle);
  list.dataset.revision = fresh.dataset.revision;
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function update(item, fresh) {
  item.dataset.shot = fresh.dataset.shot;
  for (const part of findAll("[data-part]", item)) {
    const newer = find(`[data-part=${part.dataset.part}]`, fresh);
    if (!part.isEqualNode(newer)) part.replaceWith(newer);
  }
  for (const field of findAll("[name]", item)) updateField(field, (fieldOf(fresh, field.name) ?? field).defaultValue);
  return item;
}

function updateField(field, text) {
  if (!isUnsaved(field) && squeeze(field.value) !== squeeze(text)) field.value = field.defaultValue = text;
}
