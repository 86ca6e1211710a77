// Sends the deck page's changes as operations, and brings in those that were made elsewhere.

import { createElement, find, showError } from "./dom.js";
import { callApi, fetchFragment } from "./api.js";
import { Saver } from "./saving.js";
import { isShown, list, merge, slideOf, titleField } from "./deck_view.js";

const COPY_SUFFIX = " (copy)";
const deckId = find("#deck").dataset.id;
const copier = new Saver();
let changes = 0; // a list of slides that was asked for before the latest change is out of date
let isStale = false;
let isLeaving = false;

export const deckUrl = `/api/decks/${deckId}`;
export const saver = new Saver({
  status: find("#saved"),
  hasUnsavedWork: () => !isLeaving && Boolean(find(".conflict")),
  choices: () => [choice("Keep mine as a copy", keepAsCopy), choice("Drop mine and reload", () => leave(location.pathname))],
});

export function choice(label, act) {
  const button = createElement("button", { className: "button", type: "button" }, label);
  button.onclick = async () => {
    try {
      await act(button);
    } catch (error) {
      showError(error);
    }
  };
  return button;
}

// Queues a task that sends an operation. With a name, it waits for a pause in the typing.
export function enqueue(task, name) {
  changes += 1;
  if (name) saver.enqueueSoon(name, task);
  else saver.enqueue(task);
}

export async function send(operation) {
  const deck = await callApi("POST", `${deckUrl}/operations`, operation);
  list.dataset.revision = deck.revision;
  setTimeout(() => (isStale || operation.op === "trim" || !isShown(deck)) && refresh()); // once the task has ended
  return deck;
}

export async function refresh() {
  isStale = true;
  if (saver.isPending) return;
  const asked = (changes += 1);
  const fresh = await fetchFragment(`/decks/${deckId}/slides`).catch(() => null); // the next save says what is wrong
  if (!fresh || asked !== changes) return;
  isStale = false;
  merge(fresh);
}

export function leave(href) {
  isLeaving = true;
  saver.discard();
  location.assign(href);
}

async function keepAsCopy(button) {
  const title = [...titleField.value].slice(0, titleField.maxLength - COPY_SUFFIX.length).join("") + COPY_SUFFIX;
  const slides = [...list.children].map((item) => slideOf(item));
  const copy = await copier.submit(button, () => callApi("POST", "/api/decks", { title, slides }));
  if (copy) leave(`/decks/${copy.id}`);
}
