// The video page. The playhead owns the current time, and the shot, the storyboard and the transcript follow it.

import "./shot_actions.js";
import "./word_attention.js";
import { callApi, withQuery } from "./api.js";
import { bindShortcuts, find, on, showError } from "./dom.js";
import { hasChanges, openForm } from "./editing.js";
import { follow } from "./following.js";
import { covers, Panel } from "./panel.js";
import { Player } from "./player.js";
import { Playhead } from "./playhead.js";

const { key, time } = find(".video-page").dataset;
const cuts = () => JSON.parse(find("#board").dataset.cuts);
const player = find(".player") && new Player(find(".player"));
const playhead = new Playhead(Number(time), cuts, player);

// Before the panels listen, so that a jump to another shot takes away a form in which nothing has been typed.
playhead.addEventListener("move", ({ detail: isJump }) => {
  const form = find("#shot form.editing");
  if (isJump && form && !hasChanges(form) && !covers(find("#shot"), playhead.time)) form.hidden = true;
});
const [shot, board, transcript] = ["shot", "board", "transcript"].map((name) => find(`#${name}`) && new Panel(name, key, playhead));
for (const list of [board, transcript]) if (list) follow(playhead, list);

shot.addEventListener("change", () => {
  const { start, end } = shot.element.dataset;
  const index = cuts().indexOf(Number(start));
  if (index < 0 || cuts()[index + 1] !== Number(end)) board.refresh().catch(showError); // the video has been cut anew
});

// Presses a button of the playhead's shot, whose panel may still be on its way.
async function pressInShot(selector) {
  await shot.update().then(() => find(selector, shot.element)?.click(), showError);
}

const opensElsewhere = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

on("click", "a[data-start]", (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  playhead.seek(Number(link.dataset.start));
});
on("click", ":is(#board, #transcript) .pager a", async (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  const panel = link.closest("#board") ? board : transcript;
  await panel.pageTo(Number(new URL(link.href).searchParams.get("t")));
  if (panel === board) scrollTo(0, 0);
});
on("click", ".player .start", () => playhead.seek(playhead.time));
on("click", "[data-step]", (button) => playhead.step(Number(button.dataset.step)));

on("submit", ".go-to", async (form, event) => {
  event.preventDefault();
  const [field, fault] = [form.timecode, find("[role=alert]", form)];
  try {
    const found = await callApi("GET", withQuery("/api/timecode", { key, timecode: field.value }));
    [field.value, field.ariaInvalid, fault.textContent] = [found.timecode, null, ""];
    playhead.seek(found.time_s, { playing: player?.video.paused === false });
  } catch (error) {
    [field.ariaInvalid, fault.textContent] = ["true", error.message];
  }
});

on("click", "[data-edit]", () => {
  player?.pause();
  openForm(find("form.editing", shot.element));
});
on("click", "[data-edit-line]", (button) => {
  const form = find("form.editing", transcript.element);
  if (!hasChanges(form)) {
    const line = find("a", button.parentElement);
    Object.assign(form.dataset, { time: line.dataset.start, seen: button.dataset.editLine, opener: button.id });
    form.text.defaultValue = find(".words", line).textContent;
    form.text.placeholder = button.dataset.original;
    form.text.lang = find(".words", line).lang;
    find(".time", form).textContent = find(".time", line).textContent;
    form.reset();
  }
  player?.pause();
  openForm(form);
});
on("shot-edited", "#shot", async () => {
  shot.element.focus({ preventScroll: true });
  board.refresh().catch(showError);
  await shot.refresh();
  if (document.activeElement === shot.element) find("[data-edit]").focus();
});
on("line-edited", "#transcript", (panel) => {
  document.getElementById(find("form", panel).dataset.opener).focus();
  return transcript.refresh();
});

bindShortcuts({
  j: () => playhead.step(-1),
  k: () => (find(".player .start") ? playhead.seek(playhead.time) : player?.toggle()),
  l: () => playhead.step(1),
  g: () => find(".go-to input").select(),
  e: () => pressInShot("[data-edit]"),
  a: () => pressInShot("[data-add-to-deck]"),
  s: () => find("#saliency")?.click(),
});

if (new URLSearchParams(location.search).has("t")) playhead.seek(playhead.time);
