// Adds a shot to a deck of slides, or downloads it as a clip.

import { createElement, find, on, toast, whileBusy } from "./dom.js";
import { callApi, waitUntilPrepared } from "./api.js";
import { clearFailure } from "./failures.js";
import { Saver } from "./saving.js";

const MAX_HEADING_CHARACTERS = 200;
const dialog = find("#add-to-deck");
const saver = new Saver();
let slide;

function shotOf(button) {
  const { key, start, end } = button.dataset;
  return { key, start_s: Number(start), end_s: Number(end) };
}

function deckButton(deck) {
  const title = createElement("span", { className: "ellipsis" }, deck.title || "Untitled");
  const size = createElement("span", { className: "muted small" }, `${deck.slides} slide${deck.slides === 1 ? "" : "s"}`);
  return createElement("button", { className: "button", type: "button", value: deck.id }, title, size);
}

async function add(button, url, body) {
  const deck = await saver.submit(button, () => callApi("POST", url, body));
  if (!deck) return;
  dialog.close();
  localStorage.setItem("deck", deck.id);
  toast(`Added to “${deck.title || "Untitled"}”.`, createElement("a", { href: `/decks/${deck.id}` }, "Open"));
}

on("click", "[data-add-to-deck]", async (button) => {
  slide = { ...shotOf(button), heading: [...button.dataset.addToDeck].slice(0, MAX_HEADING_CHARACTERS).join("") };
  const isLatest = (deck) => deck.id === localStorage.getItem("deck");
  const { decks } = await callApi("GET", "/api/decks");
  find(".choices", dialog).replaceChildren(...decks.sort((a, b) => isLatest(b) - isLatest(a)).map(deckButton));
  find("form", dialog).reset();
  clearFailure(saver);
  dialog.showModal();
  find(".choices button, input", dialog).focus();
});
on("click", "#add-to-deck .choices button", (button) => add(button, `/api/decks/${button.value}/slides`, slide));
on("click", "#add-to-deck [data-cancel]", () => dialog.close());
on("submit", "#add-to-deck form", (form, event) => {
  event.preventDefault();
  return add(find("button", form), "/api/decks", { title: form.elements.title.value, slides: [slide] });
});

on("click", "[data-clip]", (button) =>
  whileBusy(button, async () => {
    const { url } = await waitUntilPrepared("/api/clips", shotOf(button), (percent) => toast(`Cutting the clip… ${percent}%`));
    toast();
    createElement("a", { href: url, download: "" }).click();
  }),
);
