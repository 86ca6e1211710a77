// The video page. The shot, the storyboard and the transcript are panels that each cover a span of time.

import "./shot_actions.js";
import "./word_attention.js";
import { hasUnsavedEdit } from "./editing.js";
import { showError, find, findAll, on, bindShortcuts } from "./dom.js";
import { Player } from "./player.js";
import { withQuery, fetchFragment } from "./api.js";

const { key, duration } = find(".video-page").dataset;
const player = find(".player") && new Player(find(".player"));
const loading = {};
let now = Number(find(".video-page").dataset.time);

const covers = (part, time) => Number(part.dataset.start) <= time && time < Number(part.dataset.end);

// Replaces a panel with the one for time `t`. Only the latest request for a panel is shown.
async function load(name, t) {
  const request = (loading[name] = fetchFragment(withQuery(`/video/${name}`, { key, t })));
  try {
    const panel = await request;
    if (loading[name] !== request) return;
    const old = find(`#${name}`);
    const focused = old.contains(document.activeElement) && document.activeElement;
    old.replaceWith(panel);
    markCurrent();
    const nextFocus = focused && (document.getElementById(focused.id) ?? find("a[aria-current=true]", panel) ?? panel);
    if (nextFocus) nextFocus.focus({ preventScroll: true });
  } finally {
    if (loading[name] === request) delete loading[name];
  }
}

function markCurrent() {
  for (const link of findAll("a[data-start]")) {
    const isCurrent = covers(link, now);
    const list = link.closest("#transcript ol");
    if (isCurrent && !link.ariaCurrent && list && !list.matches(":hover")) {
      list.scrollTop = link.offsetTop - list.clientHeight / 3;
    }
    link.ariaCurrent = isCurrent ? "true" : null;
  }
}

// Updates the panels for a new time. A list that the user has paged away from stays put, and so does an open form.
function moveTo(time, { byUser = false } = {}) {
  const before = now;
  now = Math.min(time, duration - 0.001);
  markCurrent();
  for (const panel of findAll("#shot, #board, #transcript")) {
    const isHeld = panel.id === "shot" && (byUser ? hasUnsavedEdit() : find("form:not([hidden])", panel));
    const follows = byUser || (panel.id === "shot" ? !loading.shot : covers(panel, before));
    if (follows && !isHeld && (!covers(panel, now) || (byUser && loading[panel.id]))) load(panel.id, now).catch(showError);
  }
}

function play(time) {
  find(".player .start")?.remove();
  player?.playFrom(time);
  moveTo(time, { byUser: true });
  history.replaceState(null, "", withQuery("/video", { key, t: time }));
}

function step(name) {
  const time = find("#shot").dataset[name];
  if (time) play(Number(time));
}

const opensElsewhere = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

on("click", "a[data-start]", (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  play(Number(link.dataset.start));
});
on("click", ":is(#board, #transcript) .pager a", async (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  const name = link.closest("#board, #transcript").id;
  await load(name, new URL(link.href).searchParams.get("t"));
  if (name === "board") scrollTo(0, 0);
});
on("click", ".player .start", () => play(now));
on("click", "[data-step]", (button) => step(button.dataset.step));
on("click", "[data-edit]", () => {
  player?.video.pause();
  delete loading.shot; // it would take the form away
  find("#shot form").hidden = false;
  find("#shot [name=caption]").focus();
});
on("edit-closed", "#shot", async (panel, { detail: saved }) => {
  const time = Number(find("form", panel).dataset.time);
  await Promise.all([load("shot", time), saved && covers(find("#board"), time) && load("board", time)]);
  find("[data-edit]").focus();
});

bindShortcuts({
  j: () => step("previous"),
  k: () => (find(".player .start") ? play(now) : player?.toggle()),
  l: () => step("next"),
  e: () => find("[data-edit]")?.click(),
  a: () => find("#shot [data-add-to-deck]")?.click(),
  s: () => find("#saliency")?.click(),
});

player?.video.addEventListener("timeupdate", () => player.isLoaded && moveTo(player.time));
if (new URLSearchParams(location.search).has("t")) play(now);
else markCurrent();
