// Editing a deck. The page itself is the state: saving reads the slides back from it, a moment after each change.

import { createElement, find, findAll, on, warnOnLeaving } from "./dom.js";
import { withQuery, callApi } from "./api.js";

const SAVE_DELAY_MS = 800;
const COPY_SUFFIX = " (copy)";
const editor = find("#deck");
const url = `/api/decks/${editor.dataset.id}`;
let revision = editor.dataset.revision;
let isDirty = false;
let pendingSaves = 0;
let saving = Promise.resolve(true);
let timer;

function contents() {
  const slides = findAll(".slides > li").map((item) => ({
    ...JSON.parse(item.dataset.shot),
    heading: find("[name=heading]", item).value,
    text: find("[name=text]", item).value,
  }));
  return { title: find(".deck-title").value.trim() || "Untitled", slides };
}

async function write() {
  if (!isDirty) return true;
  isDirty = false;
  try {
    ({ revision } = await callApi("PUT", url, { ...contents(), revision }));
    find("#save-error").hidden = true;
    if (!isDirty) find("#saved").textContent = "Saved";
    return true;
  } catch (error) {
    isDirty = true;
    find("#saved").textContent = "Not saved";
    find("#save-error p").textContent = error.message;
    find("#save-error").hidden = false;
    return false;
  }
}

// Queues a save. Saves run one at a time, because each needs the revision that the last one made.
function save() {
  clearTimeout(timer);
  pendingSaves += 1;
  return (saving = saving.then(write).finally(() => (pendingSaves -= 1)));
}

function markDirty() {
  isDirty = true;
  find("#saved").textContent = "Saving…";
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_DELAY_MS);
}

function leave(href) {
  isDirty = false;
  location.assign(href);
}

on("input", "#deck", markDirty);
on("click", "[data-move]", (button) => {
  const item = button.closest("li");
  if (button.dataset.move === "up") item.previousElementSibling && item.after(item.previousElementSibling);
  else item.nextElementSibling && item.before(item.nextElementSibling);
  button.scrollIntoView({ block: "nearest" });
  markDirty();
});
on("click", "[data-remove]", (button) => {
  const item = button.closest("li");
  const index = findAll(".slides > li").indexOf(item);
  const undo = createElement("button", { className: "button", type: "button" }, "Undo the removal");
  undo.onclick = () => {
    find(".slides").insertBefore(item, findAll(".slides > li")[index] ?? null);
    undo.remove();
    button.focus();
    markDirty();
  };
  item.remove();
  find("#undo").replaceChildren(undo);
  undo.focus({ preventScroll: true });
  markDirty();
});
on("click", "[data-add-text]", () => {
  find(".slides").append(find("#text-slide").content.cloneNode(true));
  find(".slides > li:last-child input").focus();
  markDirty();
});
// Whatever a link leads to, a show or a download, has the latest changes.
on("click", "a[href]:not([href^='#'])", async (link, event) => {
  if (!(isDirty || pendingSaves) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (await save()) link.click();
});
on("click", "[data-retry]", save);
on("click", "[data-reload]", () => leave(location.pathname));
on("click", "[data-copy]", async () => {
  const deck = contents();
  const title = `${[...deck.title].slice(0, find(".deck-title").maxLength - COPY_SUFFIX.length).join("")}${COPY_SUFFIX}`;
  leave(`/decks/${(await callApi("POST", "/api/decks", { ...deck, title })).id}`);
});
on("click", "[data-delete]", async () => {
  if (!confirm(`Delete “${contents().title}”? The videos are not touched.`)) return;
  clearTimeout(timer);
  await saving;
  await callApi("DELETE", withQuery(url, { seen: revision }));
  leave("/decks");
});
warnOnLeaving(() => isDirty || pendingSaves > 0);
