// The library keeps itself up to date, and takes uploads where they are turned on.

import { createElement, find, findAll, on, showError, warnOnLeaving } from "./dom.js";
import { withQuery, fetchFragment } from "./api.js";

const REFRESH_MS = 4000;
const TYPING_MS = 250;
const dropZone = find(".drop-zone");
let queue = Promise.resolve();
let pendingUploads = 0;
let latestRequest, typingTimer;

// Shows the list that the address asks for. Focus stays on its link, or goes to the list if that link has gone.
async function refresh() {
  const request = (latestRequest = fetchFragment(`/library/shelf${location.search}`));
  const [fresh, old, focused] = [await request, find("#video-list"), document.activeElement];
  if (request !== latestRequest || fresh.isEqualNode(old)) return;
  const hadFocus = old.contains(focused);
  old.replaceWith(fresh);
  const twin = findAll("a", fresh).find((link) => link.href === focused.href && link.rel === focused.rel);
  if (hadFocus) (twin ?? fresh).focus({ preventScroll: true });
}

// A refresh would take away text that is being selected, or a link that is being pressed.
async function keepFresh() {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    const list = find("#video-list");
    const isInUse = list.matches(":active") || (!getSelection().isCollapsed && getSelection().containsNode(list, true));
    if (!document.hidden && !isInUse) await refresh().catch(() => {}); // the next one may succeed
  }
}

function filter(input) {
  const given = [...new FormData(input.form)].filter(([, value]) => value);
  history.replaceState(null, "", given.length ? withQuery("/library", given) : "/library");
  return refresh();
}

// Uploads one file. It uses XMLHttpRequest because fetch reports no upload progress.
function send(file, bar) {
  return new Promise((resolve, reject) => {
    if (file.size > Number(dropZone.dataset.limit)) throw new Error(`It is over the limit of ${dropZone.dataset.limitText}.`);
    const request = new XMLHttpRequest();
    request.open("PUT", withQuery("/api/upload", { name: file.name }));
    request.responseType = "json";
    request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
    request.onerror = () => reject(new Error("It could not be read, or the connection was lost."));
    request.onload = () => {
      if (request.status === 201) resolve();
      else reject(new Error(request.response?.detail ?? `The server answered ${request.status}.`));
    };
    request.send(file);
  });
}

function upload(file) {
  const bar = createElement("progress", { value: 0, ariaLabel: file.name });
  const item = createElement("li", {}, file.name, bar);
  const finish = (className, text) => Object.assign(item, { className, textContent: `${file.name}: ${text}` });
  find("ul", dropZone).append(item);
  pendingUploads += 1;
  queue = queue
    .then(() => send(file, bar))
    .then(() => finish("done", "Uploaded."), (error) => finish("failed", error.message))
    .then(() => (pendingUploads -= 1));
}

keepFresh();
on("input", "[data-filters-list]", (input) => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => filter(input).catch(showError), TYPING_MS);
});
if (dropZone) {
  on("change", ".drop-zone input", (input) => {
    [...input.files].forEach(upload);
    input.value = "";
  });
  on("dragover", "html", (_, event) => {
    event.preventDefault();
    dropZone.classList.add("over");
  });
  on("dragleave", "html", () => dropZone.classList.remove("over"));
  on("drop", "html", (_, event) => {
    event.preventDefault();
    dropZone.classList.remove("over");
    [...event.dataTransfer.files].forEach(upload);
  });
  warnOnLeaving(() => pendingUploads > 0);
}
