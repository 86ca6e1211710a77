// Taking a shot away: into a deck of slides, or as a clip.

import { element, find, on, toast, whileBusy } from "./page.js";
import { call, prepared } from "./server.js";

const HEADING_CHARACTERS = 200;
const dialog = find("#collect");
let slide;

function shotOf(button) {
  const { key, start, end } = button.dataset;
  return { key, start_s: Number(start), end_s: Number(end) };
}

function choice(deck) {
  const title = element("span", { className: "clip" }, deck.title);
  const size = element("span", { className: "soft small" }, `${deck.slides} slide${deck.slides === 1 ? "" : "s"}`);
  return element("button", { className: "button", type: "button", value: deck.id }, title, size);
}

async function add(saving) {
  dialog.close();
  const deck = await saving;
  localStorage.setItem("deck", deck.id);
  toast(`Added to “${deck.title}”.`, element("a", { href: `/decks/${deck.id}` }, "Open"));
}

on("click", "[data-collect]", async (button) => {
  slide = { ...shotOf(button), heading: [...button.dataset.collect].slice(0, HEADING_CHARACTERS).join("") };
  const isLatest = (deck) => deck.id === localStorage.getItem("deck");
  const { decks } = await call("GET", "/api/decks");
  find(".choices", dialog).replaceChildren(...decks.sort((a, b) => isLatest(b) - isLatest(a)).map(choice));
  find("form", dialog).reset();
  dialog.showModal();
  find(".choices button, input", dialog).focus();
});
on("click", "#collect .choices button", (button) => add(call("POST", `/api/decks/${button.value}/slides`, slide)));
on("click", "#collect [data-cancel]", () => dialog.close());
on("submit", "#collect form", (form, event) => {
  event.preventDefault();
  return add(call("POST", "/api/decks", { title: form.elements.title.value, slides: [slide] }));
});

on("click", "[data-clip]", (button) =>
  whileBusy(button, async () => {
    const { url } = await prepared("/api/clips", shotOf(button), (percent) => toast(`Cutting the clip… ${percent}%`));
    toast();
    element("a", { href: url, download: "" }).click();
  }),
);
