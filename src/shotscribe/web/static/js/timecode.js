// Copies a timecode when it is pressed. See templates/parts/timecode.html.

import { on, toast } from "./dom.js";

on("click", "button.timecode", async (button) => {
  const timecode = button.textContent.trim();
  if (navigator.clipboard) await navigator.clipboard.writeText(timecode);
  else copyOverPlainHttp(timecode);
  toast(`Copied ${timecode}`);
});

// Browsers offer the clipboard's API only to https and localhost.
function copyOverPlainHttp(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}
