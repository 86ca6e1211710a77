// Helpers for elements, events and messages, shared by every page.

const TOAST_MS = 7000;
let toastTimer;

export const find = (selector, root = document) => root.querySelector(selector);
export const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];

export function createElement(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function toast(...content) {
  find(".toast").replaceChildren(...content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find(".toast").replaceChildren(), TOAST_MS);
}

export const showError = (error) => toast(error.message);

// Delegates an event, so that elements added later are covered too. An error in the handler becomes a toast.
export function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const target = event.target.closest?.(selector);
    try {
      if (target) await handle(target, event);
    } catch (error) {
      showError(error);
    }
  });
}

// Binds single-key shortcuts, which are off while somebody is typing or a dialog is open.
export function bindShortcuts(actions) {
  document.addEventListener("keydown", (event) => {
    const taken = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (taken || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    if (event.key === " " && event.target.closest("button, video, summary, input")) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// Runs `work`, and ignores further presses of the button until it ends.
export async function whileBusy(button, work) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  try {
    await work();
  } finally {
    button.ariaBusy = "false";
  }
}

export function warnOnLeaving(hasUnsavedWork) {
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
}
