// The library keeps itself up to date, and takes uploads where they are turned on.

import { element, find, on, warnOnLeaving } from "./page.js";
import { address, fragment } from "./server.js";

const REFRESH_MS = 4000;
const zone = find(".drop");
let queue = Promise.resolve();
let unfinished = 0;

async function refresh() {
  if (document.hidden) return;
  const [old, fresh] = [find("#shelf"), await fragment(`/library/shelf${location.search}`).catch(() => null)];
  const isInUse = old.contains(document.activeElement) || !getSelection().isCollapsed;
  if (fresh && !isInUse && !fresh.isEqualNode(old)) old.replaceWith(fresh);
}

// fetch can't tell how much it has sent.
function send(file, bar) {
  return new Promise((resolve, reject) => {
    if (file.size > Number(zone.dataset.limit)) throw new Error(`It is over the limit of ${zone.dataset.limitText}.`);
    const request = new XMLHttpRequest();
    request.open("PUT", address("/api/upload", { name: file.name }));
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
  const bar = element("progress", { value: 0, ariaLabel: file.name });
  const item = element("li", {}, file.name, bar);
  const finish = (className, text) => Object.assign(item, { className, textContent: `${file.name}: ${text}` });
  find("ul", zone).append(item);
  unfinished += 1;
  queue = queue
    .then(() => send(file, bar))
    .then(() => finish("done", "Uploaded."), (error) => finish("failed", error.message))
    .then(() => (unfinished -= 1));
}

setInterval(refresh, REFRESH_MS);
if (zone) {
  on("change", ".drop input", (input) => {
    [...input.files].forEach(upload);
    input.value = "";
  });
  on("dragover", "html", (_, event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  on("dragleave", "html", () => zone.classList.remove("over"));
  on("drop", "html", (_, event) => {
    event.preventDefault();
    zone.classList.remove("over");
    [...event.dataTransfer.files].forEach(upload);
  });
  warnOnLeaving(() => unfinished > 0);
}
