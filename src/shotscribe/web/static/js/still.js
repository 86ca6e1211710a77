// Searches by a still that is chosen, dropped or pasted. The server turns it into a parameter of the page's address,
// and only this tab keeps a small picture of it.

import { callApi } from "./api.js";
import { createElement, find, on, toast } from "./dom.js";
import { clearFailure, showFailure } from "./failures.js";

const MAX_BYTES = 8 << 20; // the server's limit on a request
const SENT_PIXELS = 1280;
const PREVIEW_PIXELS = 320;
const FILTERS = ["folder", "prefix", "where"];
const form = find(".search-form");
const chooser = find("[data-still]", form);
let latest;

// Returns a canvas with the picture, at most `pixels` wide and high. It is null if the browser can't read the file.
async function draw(file, pixels, canvas = createElement("canvas", {})) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return null;
  const scale = Math.min(pixels / Math.max(bitmap.width, bitmap.height), 1);
  Object.assign(canvas, { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas;
}

async function withinLimit(file) {
  if (file.size <= MAX_BYTES) return file;
  const canvas = file.type.startsWith("image/") && (await draw(file, SENT_PIXELS));
  if (!canvas) throw new Error(`It is over ${MAX_BYTES >> 20} MiB, and no picture that this browser can make smaller.`);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

async function searchBy(file) {
  latest = file;
  clearFailure(chooser);
  chooser.parentElement.ariaBusy = "true";
  toast("Looking at the still…");
  try {
    const picture = await withinLimit(file);
    const { still } = await callApi("POST", "/api/search/still", picture);
    const preview = await draw(picture, PREVIEW_PIXELS);
    if (latest !== file) return;
    if (preview) keepPreview(still, preview);
    const filters = [...new FormData(form)].filter(([name, value]) => value && FILTERS.includes(name));
    location.assign(`/?${new URLSearchParams([...filters, ["still", still]])}`);
  } catch (error) {
    if (latest !== file) return;
    toast();
    chooser.parentElement.ariaBusy = "false";
    showFailure(chooser, [`${file.name}: ${error.message}`], chooser);
  }
}

function keepPreview(still, canvas) {
  try {
    sessionStorage.setItem(`still ${still}`, canvas.toDataURL("image/jpeg").split(",")[1]);
  } catch {
    // The storage is full, and the search works without a preview.
  }
}

// The page's policy allows no data: image, so the preview is drawn.
async function showPreview(canvas) {
  const stored = sessionStorage.getItem(`still ${form.elements.still?.value}`);
  const bytes = Uint8Array.from(atob(stored ?? ""), (character) => character.charCodeAt(0));
  canvas.hidden = !(await draw(new Blob([bytes]), PREVIEW_PIXELS, canvas));
}

on("change", "[data-still]", () => {
  if (chooser.files.length) searchBy(chooser.files[0]);
  chooser.value = "";
});
on("paste", "html", (_, event) => {
  const { files, types } = event.clipboardData;
  const isText = types.includes("text/plain") && types.includes("text/html"); // an office program adds a picture of it
  if (!files.length || isText || find("dialog:modal")) return;
  event.preventDefault();
  searchBy(files[0]);
});
on("dragover", "html", (_, event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  form.classList.add("over");
});
on("dragleave", "html", () => form.classList.remove("over"));
on("drop", "html", (_, event) => {
  form.classList.remove("over");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  searchBy(event.dataTransfer.files[0]);
});
if (find(".example canvas")) showPreview(find(".example canvas"));
