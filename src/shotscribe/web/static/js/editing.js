// The form that corrects a shot. It sends "edit-closed" with the saved shot, or with null.

import { element, find, findAll, on, toast, warnOnLeaving, whileBusy } from "./page.js";
import { call } from "./server.js";

const FIELDS = { caption: "Caption", note: "Note", tags: "Tags" };

const changed = (form) => Object.keys(FIELDS).filter((name) => form[name].value !== form[name].defaultValue);

export const hasUnsavedEdit = () => findAll("form.editing").some((form) => changed(form).length);

function close(form, saved) {
  form.reset();
  form.hidden = true;
  form.dispatchEvent(new CustomEvent("edit-closed", { bubbles: true, detail: saved }));
}

// Only what was changed is sent, so saving over a conflict keeps the other person's other fields.
async function save(form) {
  const { key, time, seen } = form.dataset;
  const edit = { key, time_s: Number(time), seen, author: form.author.value, dismiss: form.dismiss?.checked ?? false };
  for (const name of changed(form)) edit[name] = name === "tags" ? form.tags.value.split(",") : form[name].value;
  try {
    const saved = await call("POST", "/api/edits", edit);
    localStorage.setItem("author", edit.author);
    toast("Saved.");
    close(form, saved);
  } catch (error) {
    explain(form, error);
  }
}

function explain(form, { message, answer }) {
  const notice = find("[role=alert]", form);
  const theirs = answer?.current;
  notice.hidden = false;
  if (!theirs) return notice.replaceChildren(message);
  const lines = Object.entries(FIELDS)
    .filter(([name]) => theirs[name].length)
    .map(([name, label]) => element("p", {}, element("b", {}, `${label}: `), [theirs[name]].flat().join(", ")));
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
  if (event.key === "Escape" && !changed(form).length) close(form, null);
  if (event.key === "Enter" && (event.target === form.caption || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});
warnOnLeaving(hasUnsavedEdit);
