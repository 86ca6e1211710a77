// The list of decks.

import { on } from "./page.js";
import { call } from "./server.js";

on("submit", "#new-deck", async (form, event) => {
  event.preventDefault();
  const deck = await call("POST", "/api/decks", { title: form.elements.title.value });
  location.assign(`/decks/${deck.id}`);
});
