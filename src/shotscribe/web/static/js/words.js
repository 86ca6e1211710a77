// Pointing at a word of the model's caption shows where the model looked as it chose it.

import { find, on } from "./page.js";

function show(word) {
  const gaze = find(".gaze");
  const { width: wide, height: high } = gaze.viewBox.baseVal;
  const [x, y, width, height] = JSON.parse(word.dataset.box).map((share, axis) => share * (axis % 2 ? high : wide));
  for (const [name, value] of Object.entries({ x, y, width, height })) find("rect", gaze).setAttribute(name, value);
  find("path", gaze).setAttribute("d", `M0 0H${wide}V${high}H0ZM${x} ${y}h${width}v${height}h${-width}Z`);
  gaze.classList.add("on");
}

const hide = () => find(".gaze").classList.remove("on");

on("mouseover", ".word", show);
on("focusin", ".word", show);
on("mouseout", ".word", hide);
on("focusout", ".word", hide);
// The caption is one stop for the Tab key, and the arrow keys move within it.
on("keydown", ".word", (word, event) => {
  ({ ArrowLeft: word.previousElementSibling, ArrowRight: word.nextElementSibling })[event.key]?.focus();
});
