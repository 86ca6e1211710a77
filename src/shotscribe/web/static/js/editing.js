// Corrects a shot or a line of the transcript, and approves a caption. Afterwards "shot-edited" or "line-edited" is
// sent, with the server's answer if it gave one.

import { callApi, withQuery } from "./api.js";
import { chooseVersion } from "./conflict.js";
import { find, findAll, on, toast } from "./dom.js";
import { clearFailure } from "./failures.js";
import { Saver } from "./saving.js";

const savers = new WeakMap(); // by form or button

const fieldsOf = (form) => findAll("[data-label]", form);
const changedFields = (form) => fieldsOf(form).filter((field) => field.value !== field.defaultValue);
const announce = (source, kind, detail) => source.dispatchEvent(new CustomEvent(`${kind}-edited`, { bubbles: true, detail }));

export const hasChanges = (form) => changedFields(form).length > 0;

function saverOf(owner, hasUnsavedWork) {
  if (!savers.has(owner)) savers.set(owner, new Saver({ hasUnsavedWork }));
  return savers.get(owner);
}

export function openForm(form) {
  saverOf(form, () => hasChanges(form));
  form.author.defaultValue ||= localStorage.getItem("author") ?? "";
  form.hidden = false;
  fieldsOf(form)[0].focus();
}

function closeForm(form, answer) {
  clearFailure(saverOf(form));
  form.reset();
  form.hidden = true;
  announce(form, form.dataset.kind, answer);
}

// For each kind of form: where it saves, what it sends, and how to read what stands in its way.
const KINDS = {
  shot: {
    url: "/api/edits",
    // Only the changed fields, so that saving over a conflict keeps the other person's other fields.
    changes: (form) => ({
      ...Object.fromEntries(changedFields(form).map(({ name, value }) => [name, name === "tags" ? value.split(",") : value])),
      dismiss: form.dismiss?.checked ?? false,
    }),
    conflict: (shot) => ({
      stored: { ...shot, tags: shot.tags.join(", ") },
      ...(shot.recut
        ? { cause: "This video was cut anew while you were editing", owner: "The shot that is here now", image: `/${shot.image}` }
        : blame(shot.author, "shot")),
    }),
  },
  line: {
    url: "/api/transcript",
    changes: (form) => ({ text: form.text.value }),
    conflict: (lines, form) => {
      const line = lines.find(({ language }) => (language ?? "") === form.text.lang) ?? lines[0];
      const changed = { cause: "The transcript changed while you were editing", owner: "The line that is here now" };
      return { stored: line, ...(line.origin === "person" ? blame(line.author, "line") : changed) };
    },
  },
};

function blame(author, noun) {
  return { cause: `${author || "Somebody"} changed this ${noun} while you were editing`, owner: "Their version" };
}

// Saves a form, asking what to do about each conflict. Only the choice to overwrite moves `seen` on.
async function save(form, seen = form.dataset.seen) {
  const { url, changes, conflict } = KINDS[form.dataset.kind];
  const edit = { key: form.dataset.key, time_s: Number(form.dataset.time), seen, author: form.author.value, ...changes(form) };
  try {
    const answer = await callApi("POST", url, edit);
    if (!form.author.readOnly) localStorage.setItem("author", (form.author.defaultValue = edit.author));
    toast("Saved.");
    closeForm(form, answer);
  } catch (error) {
    if (!error.answer?.current) throw error;
    const { stored, ...words } = conflict(error.answer.current, form);
    const theirs = Object.fromEntries(fieldsOf(form).map((field) => [field.dataset.label, stored[field.name]]));
    const mine = { ...theirs, ...Object.fromEntries(changedFields(form).map((field) => [field.dataset.label, field.value])) };
    const choice = await chooseVersion({ ...words, theirs, mine });
    if (choice === "mine") await save(form, stored.revision);
    if (choice === "theirs") closeForm(form, null);
  }
}

on("submit", "form.editing", (form, event) => {
  event.preventDefault();
  if (!hasChanges(form) && !form.dismiss?.checked) return closeForm(form, null);
  return saverOf(form).submit(find("[type=submit]", form), async () => {
    const lock = (readOnly) => fieldsOf(form).forEach((field) => (field.readOnly = readOnly));
    lock(true); // what was typed from now on would be lost when the form closes
    await save(form).finally(() => lock(false));
  });
});
on("click", "form.editing [data-cancel]", ({ form }) => saverOf(form).isPending || closeForm(form, null));
on("keydown", "form.editing", (form, event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && !hasChanges(form)) closeForm(form, null);
  if (event.key === "Enter" && (event.target === fieldsOf(form)[0] || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});

// Approves the caption that the user has read, or takes that back, and never touches another.
function setApproval(button, change) {
  const shot = { key: button.dataset.key, time_s: Number(button.dataset.time) };
  return saverOf(button).submit(button, async () => {
    let answer = await callApi("GET", withQuery("/api/shot", shot));
    if (answer.corrected || answer.caption !== button.closest("[data-caption]").dataset.caption) {
      toast("This caption has changed since the page was loaded.");
    } else {
      answer = await callApi("POST", "/api/edits", { ...shot, seen: answer.revision, author: localStorage.getItem("author") ?? "", ...change });
    }
    announce(button, "shot", answer);
  });
}

on("click", "[data-confirm]", (button) => setApproval(button, { confirm: true }));
on("click", "[data-unconfirm]", (button) => setApproval(button, { caption: "" }));
