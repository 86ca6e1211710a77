// The form that corrects a shot. It sends "edit-closed" with the saved shot, or with null.

import { createElement, find, findAll, on, toast, warnOnLeaving, whileBusy } from "./dom.js";
import { callApi } from "./api.js";

const FIELDS = { caption: "Caption", note: "Note", tags: "Tags" };

const changedFields = (form) => Object.keys(FIELDS).filter((name) => form[name].value !== form[name].defaultValue);

export const hasUnsavedEdit = () => findAll("form.editing").some((form) => changedFields(form).length);

function close(form, saved) {
  form.reset();
  form.hidden = true;
  form.dispatchEvent(new CustomEvent("edit-closed", { bubbles: true, detail: saved }));
}

// Saves only the changed fields, so saving over a conflict keeps the other person's other fields.
async function save(form) {
  const { key, time, seen } = form.dataset;
  const edit = { key, time_s: Number(time), seen, author: form.author.value, dismiss: form.dismiss?.checked ?? false };
  for (const name of changedFields(form)) edit[name] = name === "tags" ? form.tags.value.split(",") : form[name].value;
  try {
    const saved = await callApi("POST", "/api/edits", edit);
    if (!form.author.readOnly) localStorage.setItem("author", edit.author);
    toast("Saved.");
    close(form, saved);
  } catch (error) {
    showSaveError(form, error);
  }
}

function showSaveError(form, { message, answer }) {
  const notice = find("[role=alert]", form);
  const theirs = answer?.current;
  notice.hidden = false;
  if (!theirs) return notice.replaceChildren(message);
  const lines = Object.entries(FIELDS)
    .filter(([name]) => theirs[name].length)
    .map(([name, label]) => createElement("p", {}, createElement("b", {}, `${label}: `), [theirs[name]].flat().join(", ")));
  const who = theirs.author || "Somebody else";
  notice.replaceChildren(`${who} changed this shot while you were editing. It now has:`, ...lines);
  form.dataset.seen = theirs.revision;
  find("[type=submit]", form).textContent = "Save mine over it";
}

on("submit", "form.editing", (form, event) => {
  event.preventDefault();
  return whileBusy(find("[type=submit]", form), () => save(form));
});
on("click", "form.editing [data-cancel]", (button) => close(button.form, null));
on("focusin", "form.editing", (form) => {
  form.author.defaultValue ||= localStorage.getItem("author") ?? "";
});
on("keydown", "form.editing", (form, event) => {
  if (event.isComposing) return;
  if (event.key === "Escape" && !changedFields(form).length) close(form, null);
  if (event.key === "Enter" && (event.target === form.caption || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
warnOnLeaving(hasUnsavedEdit);
