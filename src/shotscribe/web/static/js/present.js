// Presenting a deck. The address's fragment holds the slide's number, so a reload keeps the place.

import { find, findAll, on, shortcuts } from "./page.js";
import { Player } from "./player.js";
import { call } from "./server.js";

const slides = findAll(".shown");
const players = slides.map((slide) => find(".player", slide) && new Player(find(".player", slide)));
let place = -1;

function shotOf(slide) {
  const { key, start, end } = slide?.dataset ?? {};
  return key && { key, start_s: Number(start), end_s: Number(end) };
}

function show(wanted) {
  const next = Math.max(0, Math.min(wanted, slides.length - 1));
  if (next === place) return;
  players[place]?.stop();
  place = next;
  slides.forEach((slide, index) => (slide.hidden = index !== place));
  find("#place").textContent = `${place + 1} / ${slides.length}`;
  history.replaceState(null, "", `#${place + 1}`);
  const [shot, coming] = [shotOf(slides[place]), shotOf(slides[place + 1])];
  if (shot) {
    players[place].video.poster = slides[place].dataset.poster;
    players[place].playRange(shot.start_s, shot.end_s);
  }
  if (coming) call("POST", "/api/playback", coming).catch(() => {}); // its own slide will say what is wrong
}

const forward = () => show(place + 1);
const back = () => show(place - 1);
const fill = () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());

on("click", "[data-forward]", forward);
on("click", "[data-back]", back);
on("click", "[data-fill]", fill);
shortcuts({
  ArrowRight: forward,
  PageDown: forward,
  " ": forward,
  ArrowLeft: back,
  PageUp: back,
  Home: () => show(0),
  End: () => show(slides.length),
  k: () => players[place]?.toggle(),
  f: fill,
  Escape: () => find("[data-leave]").click(),
});
find("[data-fill]").hidden = !document.fullscreenEnabled;
show((parseInt(location.hash.slice(1), 10) || 1) - 1);
