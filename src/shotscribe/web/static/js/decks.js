// The list of decks.

import { find, on } from "./dom.js";
import { callApi } from "./api.js";
import { Saver } from "./saving.js";

const saver = new Saver();

on("submit", "#new-deck", async (form, event) => {
  event.preventDefault();
  const create = () => callApi("POST", "/api/decks", { title: form.elements.title.value });
  const deck = await saver.submit(find("button", form), create);
  if (!deck) return;
  form.inert = true; // until the deck's page has loaded
  location.assign(`/decks/${deck.id}`);
});
