// Editing a deck. The page itself is the state: saving reads the slides back from it, a moment after each change.

import { element, find, findAll, on, warnOnLeaving } from "./page.js";
import { address, call } from "./server.js";

const PAUSE_MS = 800;
const COPY = " (copy)";
const editor = find("#deck");
const url = `/api/decks/${editor.dataset.id}`;
let revision = editor.dataset.revision;
let isDirty = false;
let unfinished = 0;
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
    ({ revision } = await call("PUT", url, { ...contents(), revision }));
    find("#trouble").hidden = true;
    if (!isDirty) find("#saved").textContent = "Saved";
    return true;
  } catch (error) {
    isDirty = true;
    find("#saved").textContent = "Not saved";
    find("#trouble p").textContent = error.message;
    find("#trouble").hidden = false;
    return false;
  }
}

// One at a time, as each needs the revision that the last one made.
function save() {
  clearTimeout(timer);
  unfinished += 1;
  return (saving = saving.then(write).finally(() => (unfinished -= 1)));
}

function touch() {
  isDirty = true;
  find("#saved").textContent = "Saving…";
  clearTimeout(timer);
  timer = setTimeout(save, PAUSE_MS);
}

function leave(href) {
  isDirty = false;
  location.assign(href);
}

on("input", "#deck", touch);
on("click", "[data-move]", (button) => {
  const item = button.closest("li");
  if (button.dataset.move === "up") item.previousElementSibling && item.after(item.previousElementSibling);
  else item.nextElementSibling && item.before(item.nextElementSibling);
  button.scrollIntoView({ block: "nearest" });
  touch();
});
on("click", "[data-remove]", (button) => {
  const item = button.closest("li");
  const place = findAll(".slides > li").indexOf(item);
  const undo = element("button", { className: "button", type: "button" }, "Undo the removal");
  undo.onclick = () => {
    find(".slides").insertBefore(item, findAll(".slides > li")[place] ?? null);
    undo.remove();
    button.focus();
    touch();
  };
  item.remove();
  find("#undo").replaceChildren(undo);
  undo.focus({ preventScroll: true });
  touch();
});
on("click", "[data-add-text]", () => {
  find(".slides").append(find("#text-slide").content.cloneNode(true));
  find(".slides > li:last-child input").focus();
  touch();
});
// Whatever a link leads to, a show or a download, has the latest changes.
on("click", "a[href]:not([href^='#'])", async (link, event) => {
  if (!(isDirty || unfinished) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (await save()) link.click();
});
on("click", "[data-retry]", save);
on("click", "[data-reload]", () => leave(location.pathname));
on("click", "[data-copy]", async () => {
  const deck = contents();
  const title = `${[...deck.title].slice(0, find(".deck-title").maxLength - COPY.length).join("")}${COPY}`;
  leave(`/decks/${(await call("POST", "/api/decks", { ...deck, title })).id}`);
});
on("click", "[data-delete]", async () => {
  if (!confirm(`Delete “${contents().title}”? The videos are not touched.`)) return;
  clearTimeout(timer);
  await saving;
  await call("DELETE", address(url, { seen: revision }));
  leave("/decks");
});
warnOnLeaving(() => isDirty || unfinished > 0);
