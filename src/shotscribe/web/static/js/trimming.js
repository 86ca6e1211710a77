// Trims a slide to the frame, by typed timecode or a frame at a time, and shows the frame at the point.

import { find, on } from "./dom.js";
import { waitUntilPrepared } from "./api.js";
import { clearFailure, showFailure } from "./failures.js";
import { enqueue, send } from "./deck_saving.js";
import { slideOf } from "./deck_view.js";

const PIECE_FRAMES = 250; // a video that browsers can't play is converted in pieces this long

const rateOf = (item) => Number(find(".trim", item).dataset.rate);
const frameOf = (item, edge) => Math.round(slideOf(item)[`${edge}_s`] * rateOf(item));

// `point` gives the timecode or the seconds once the earlier changes have been saved.
function trim(field, point) {
  const item = field.closest(".slide");
  const typed = field.value;
  enqueue(async () => {
    try {
      const deck = await send({ op: "trim", id: item.dataset.id, [field.name]: point(item) });
      const { start_s, end_s } = deck.slides.find((slide) => slide.id === item.dataset.id);
      item.dataset.shot = JSON.stringify({ ...JSON.parse(item.dataset.shot), start_s, end_s });
      field.defaultValue = typed;
      field.removeAttribute("aria-invalid");
      clearFailure(field);
      preview(item, field.name);
    } catch (error) {
      if (error.status !== 400 && !error.answer?.current) throw error;
      field.setAttribute("aria-invalid", "true");
      showFailure(field, [error.message], field);
    }
  });
}

// Shows the slide's first frame or its last.
async function preview(item, edge) {
  const [video, caption, rate] = [find(".trim video", item), find(".trim figcaption", item), rateOf(item)];
  const frame = frameOf(item, edge) - (edge === "end");
  const first = frame - (frame % PIECE_FRAMES);
  const piece = { key: slideOf(item).key, start_s: first / rate, end_s: (first + PIECE_FRAMES) / rate };
  const isWanted = () => video.dataset.frame === String(frame);
  video.dataset.frame = frame;
  try {
    caption.textContent = "Finding the frame…";
    const file = await waitUntilPrepared("/api/playback", piece, isWanted);
    if (!isWanted()) return;
    if (video.getAttribute("src") !== file.url) video.src = file.url;
    video.currentTime = (frame + 0.5) / rate - file.starts_at_s;
    caption.textContent = edge === "end" ? "The last frame" : "The first frame";
  } catch (error) {
    caption.textContent = error.message;
  }
}

on("submit", ".point", (_, event) => event.preventDefault());
on("change", ".point input", (field) => {
  const timecode = field.value;
  trim(field, () => timecode);
});
on("click", "[data-step]", (button) => {
  const field = find("input", button.parentElement);
  trim(field, (item) => Math.max(frameOf(item, field.name) + Number(button.dataset.step), 0) / rateOf(item));
});
on("focusin", ".point input", (field) => preview(field.closest(".slide"), field.name));
on("click", ".trim:not([open]) summary", (summary) => preview(summary.closest(".slide"), "start"));
