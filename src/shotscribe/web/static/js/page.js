// What every page's script needs.

const TOAST_MS = 7000;
let toastTimer;

export const find = (selector, root = document) => root.querySelector(selector);
export const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function toast(...content) {
  find(".toast").replaceChildren(...content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find(".toast").replaceChildren(), TOAST_MS);
}

export const complain = (error) => toast(error.message);

// Also hears elements that arrive later, and shows whatever goes wrong.
export function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const target = event.target.closest?.(selector);
    try {
      if (target) await handle(target, event);
    } catch (error) {
      complain(error);
    }
  });
}

// Single keys, except while somebody is typing or a dialog is open.
export function shortcuts(actions) {
  document.addEventListener("keydown", (event) => {
    const taken = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (taken || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    if (event.key === " " && event.target.closest("button, video, summary, input")) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// A second press does nothing until the first is done.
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
