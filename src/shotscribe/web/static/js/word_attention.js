// Pointing at a word of the model's caption shows where the model looked as it chose it.

import { find, on } from "./dom.js";

function showAttention(word) {
  const overlay = find(".attention");
  const { width: frameWidth, height: frameHeight } = overlay.viewBox.baseVal;
  const [x, y, width, height] = JSON.parse(word.dataset.box).map((share, axis) => share * (axis % 2 ? frameHeight : frameWidth));
  for (const [name, value] of Object.entries({ x, y, width, height })) find("rect", overlay).setAttribute(name, value);
  find("path", overlay).setAttribute("d", `M0 0H${frameWidth}V${frameHeight}H0ZM${x} ${y}h${width}v${height}h${-width}Z`);
  overlay.classList.add("on");
}

const hideAttention = () => find(".attention").classList.remove("on");

on("mouseover", ".word", showAttention);
on("focusin", ".word", showAttention);
on("mouseout", ".word", hideAttention);
on("focusout", ".word", hideAttention);
// The caption is one stop for the Tab key, and the arrow keys move within it.
on("keydown", ".word", (word, event) => {
  ({ ArrowLeft: word.previousElementSibling, ArrowRight: word.nextElementSibling })[event.key]?.focus();
});
