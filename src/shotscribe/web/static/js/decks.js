// The list of decks.

import { on } from "./dom.js";
import { callApi } from "./api.js";

on("submit", "#new-deck", async (form, event) => {
  event.preventDefault();
  const deck = await callApi("POST", "/api/decks", { title: form.elements.title.value });
  location.assign(`/decks/${deck.id}`);
});
