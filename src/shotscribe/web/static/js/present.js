// Presenting a deck. The address's fragment holds the slide's number, so a reload keeps the place.

import { find, findAll, on, bindShortcuts } from "./dom.js";
import { Player } from "./player.js";
import { callApi } from "./api.js";

const MIN_TEXT_SCALE = 0.4;
const slides = findAll(".slide-view");
const players = slides.map((slide) => find(".player", slide) && new Player(find(".player", slide)));
let current = -1;

function shotOf(slide) {
  const { key, start, end } = slide?.dataset ?? {};
  return key && { key, start_s: Number(start), end_s: Number(end) };
}

// Shrinks the type until the slide fits. What is too long even at the smallest size scrolls.
function fitText() {
  const slide = slides[current];
  for (let scale = 1; scale >= MIN_TEXT_SCALE; scale -= 0.05) {
    slide.style.setProperty("--scale", scale);
    if (slide.scrollHeight <= slide.clientHeight) return;
  }
}

function showSlide(wanted) {
  const next = Math.max(0, Math.min(wanted, slides.length - 1));
  if (next === current) return;
  players[current]?.stop();
  current = next;
  slides.forEach((slide, index) => (slide.hidden = index !== current));
  if (!document.activeElement.matches("nav :focus-visible")) slides[current].focus({ preventScroll: true });
  fitText();
  slides[current].scrollTop = 0;
  find("[data-play]").disabled = !players[current];
  find("#slide-number").textContent = `${current + 1} / ${slides.length}`;
  history.replaceState(null, "", `#${current + 1}`);
  const [shot, nextShot] = [shotOf(slides[current]), shotOf(slides[current + 1])];
  if (shot) {
    players[current].video.poster = slides[current].dataset.poster;
    players[current].playRange(shot.start_s, shot.end_s);
  }
  if (nextShot) callApi("POST", "/api/playback", nextShot).catch(() => {}); // its own slide will say what is wrong
}

const forward = () => showSlide(current + 1);
const back = () => showSlide(current - 1);
const togglePlaying = () => players[current]?.toggle();
const toggleFullscreen = () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());

on("click", ".presentation main, [data-forward]", forward);
on("click", "[data-play]", togglePlaying);
on("click", "[data-back]", back);
on("click", "[data-fullscreen]", toggleFullscreen);
// Space always goes on, so it is taken from whichever button has the focus.
on("keydown", "nav button", (_, event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  slides[current].focus({ preventScroll: true });
  forward();
});
// A click on the picture goes on too, so the browser's own controls would be out of reach.
for (const type of ["loadstart", "play"]) addEventListener(type, ({ target }) => (target.controls = false), { capture: true });
addEventListener("resize", fitText);
bindShortcuts({
  ArrowRight: forward,
  PageDown: forward,
  " ": forward,
  ArrowLeft: back,
  PageUp: back,
  Home: () => showSlide(0),
  End: () => showSlide(slides.length),
  k: togglePlaying,
  f: toggleFullscreen,
  Escape: () => find("[data-leave]").click(),
});
find("[data-fullscreen]").hidden = !document.fullscreenEnabled;
showSlide((parseInt(location.hash.slice(1), 10) || 1) - 1);
