// The library keeps itself up to date, and takes uploads where they are turned on.

import { createElement, find, on, warnOnLeaving } from "./dom.js";
import { withQuery, fetchFragment } from "./api.js";

const REFRESH_MS = 4000;
const dropZone = find(".drop-zone");
let queue = Promise.resolve();
let pendingUploads = 0;

async function refresh() {
  if (document.hidden) return;
  const [old, fresh] = [find("#video-list"), await fetchFragment(`/library/shelf${location.search}`).catch(() => null)];
  const isInUse = old.contains(document.activeElement) || !getSelection().isCollapsed;
  if (fresh && !isInUse && !fresh.isEqualNode(old)) old.replaceWith(fresh);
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

setInterval(refresh, REFRESH_MS);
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
