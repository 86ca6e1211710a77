// Plays a video by the sidecar's clock, whether from the file itself, a playback copy or a clip.

import { find } from "./page.js";
import { prepared } from "./server.js";

const INTO_THE_FRAME_S = 0.021; // exactly on a cut, a browser may show the frame before it
const QUICK_TO_COPY_S = 90;
const STOPGAP_S = 20;

export class Player {
  #offset = 0; // the time at which the loaded file begins
  #wanted = null; // the time to play from, while its file is being prepared
  #turn = 0;
  #whole;
  #copying = false;
  #undecodable = false;
  #range = null;

  constructor(root) {
    this.root = root;
    this.key = root.dataset.key;
    this.video = find("video", root);
    this.#whole = root.dataset.url;
    this.video.addEventListener("error", () => this.#recover());
    if (this.video.error) this.#recover();
  }

  get time() {
    return this.#wanted ?? this.#offset + this.video.currentTime;
  }

  get isLoaded() {
    return this.#wanted === null && this.video.readyState > 0;
  }

  // From here to the end. Until a long video's copy is ready, it plays in short pieces.
  async playFrom(time) {
    this.#begin(time);
    if (this.#whole) return this.#show(this.#whole, 0, time);
    this.#copyWhole();
    const duration = Number(this.root.dataset.duration);
    if (duration <= QUICK_TO_COPY_S || time >= duration) return;
    const end = Math.min(time + STOPGAP_S, duration);
    const piece = await this.#part(time, end, () => !this.#whole);
    if (!piece || this.#whole) return;
    this.#show(piece.url, piece.starts_at_s, time);
    this.video.onended = () => end < duration && this.playFrom(end);
  }

  async playRange(start, end) {
    this.#begin(start);
    this.#range = [start, end];
    const piece = await this.#part(start, end, (percent) => this.#say(`Preparing the clip… ${percent}%`));
    if (!piece) return;
    this.#say("");
    this.#show(piece.url, piece.starts_at_s, start);
    this.#holdAt(end);
  }

  toggle() {
    if (!this.video.paused) this.video.pause();
    else if (this.#range && this.time >= this.#range[1] - 0.1) this.playRange(...this.#range);
    else this.video.play().catch(() => {});
  }

  stop() {
    this.#begin(null);
  }

  #begin(time) {
    this.#turn += 1;
    this.#wanted = time;
    this.video.onended = null;
    this.video.pause();
  }

  #show(url, offset, time, playing = true) {
    if (this.video.getAttribute("src")?.split("#")[0] !== url) this.video.src = url;
    this.#offset = offset;
    this.#wanted = null;
    this.video.controls = true;
    this.video.currentTime = time - offset + INTO_THE_FRAME_S;
    // A browser may refuse to start sound unasked. The picture then waits at the right time.
    if (playing) this.video.play().catch(() => {});
  }

  // Null if it failed, or if something else has been asked for since.
  async #part(start_s, end_s, waiting) {
    const turn = this.#turn;
    const body = { key: this.key, start_s, end_s, convert: this.#undecodable };
    try {
      const piece = await prepared("/api/playback", body, (percent) => turn === this.#turn && waiting(percent));
      return turn === this.#turn ? piece : null;
    } catch (error) {
      this.#say(error.message);
      return null;
    }
  }

  async #copyWhole() {
    if (this.#copying) return;
    this.#copying = true;
    const report = (percent) => this.#say(`Making a copy that this browser can play… ${percent}%`);
    try {
      report(0);
      this.#whole = (await prepared("/api/playback", { key: this.key, convert: this.#undecodable }, report)).url;
      this.#say("");
      this.video.onended = null;
      this.#show(this.#whole, 0, this.time, this.#wanted !== null || !this.video.paused);
    } catch (error) {
      this.#say(error.message);
    } finally {
      this.#copying = false;
    }
  }

  // The browser lacks a codec after all, or the cache has dropped the copy. One more try, from a fresh copy.
  #recover() {
    if (this.#undecodable) return this.#say("The browser could not play this video. Reload the page to try again.");
    const time = this.time || Number(this.root.dataset.start ?? 0);
    this.#undecodable = true;
    this.#whole = null;
    this.video.removeAttribute("src");
    if (this.#range) this.playRange(...this.#range);
    else this.playFrom(time);
  }

  // timeupdate comes only four times a second, which would show frames of the next shot.
  #holdAt(end) {
    const turn = this.#turn;
    let held = false;
    const check = () => {
      if (turn !== this.#turn) return;
      const isOver = this.time >= end - 2 * INTO_THE_FRAME_S;
      if (isOver && !held) {
        this.video.pause();
        this.video.currentTime = end - this.#offset - INTO_THE_FRAME_S;
      }
      held = isOver;
      requestAnimationFrame(check);
    };
    check();
  }

  #say(text) {
    const status = find(".status", this.root);
    if (status.textContent !== text) status.textContent = text;
  }
}
