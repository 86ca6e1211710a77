// Plays a video by the sidecar's clock, whether from the file itself, a playback copy or a clip.

import { find } from "./dom.js";
import { waitUntilPrepared } from "./api.js";

const SEEK_OFFSET_S = 0.021; // exactly on a cut, a browser may show the frame before it
const SHORT_VIDEO_S = 90;
const INTERIM_CLIP_S = 20;

export class Player {
  #offset = 0; // the time at which the loaded file begins
  #pendingTime = null; // the time to play from, until its file is prepared and loaded
  #playsWhenLoaded = false;
  #requestId = 0;
  #fullUrl;
  #copying = false;
  #undecodable = false;
  #range = null;

  constructor(root) {
    this.root = root;
    this.key = root.dataset.key;
    this.video = find("video", root);
    this.#fullUrl = root.dataset.url;
    this.video.addEventListener("error", () => this.#recover());
    if (this.video.error) this.#recover();
  }

  get time() {
    return this.#pendingTime ?? this.#offset + this.video.currentTime;
  }

  get isLoaded() {
    return this.#pendingTime === null && this.video.readyState > 0;
  }

  // Plays from `time`, in seconds, to the end. Until a long video's copy is ready, it plays in short pieces.
  // Unless `playing`, it only shows that frame.
  async playFrom(time, playing = true) {
    this.#startRequest(time, playing);
    find(".start", this.root)?.remove();
    if (this.#fullUrl) return this.#load(this.#fullUrl, 0, time);
    this.#requestFullCopy();
    const duration = Number(this.root.dataset.duration);
    if (duration <= SHORT_VIDEO_S || time >= duration) return;
    const end = Math.min(time + INTERIM_CLIP_S, duration);
    const clip = await this.#requestClip(time, end, () => !this.#fullUrl);
    if (!clip || this.#fullUrl) return;
    this.#load(clip.url, clip.starts_at_s, time);
    this.video.onended = () => end < duration && this.playFrom(end);
  }

  async playRange(start, end) {
    this.#startRequest(start);
    this.#range = [start, end];
    const clip = await this.#requestClip(start, end, (percent) => this.#setStatus(`Preparing the clip… ${percent}%`));
    if (!clip) return;
    this.#setStatus("");
    this.#load(clip.url, clip.starts_at_s, start);
    this.#pauseAt(end);
  }

  toggle() {
    if (!this.video.paused) this.pause();
    else if (this.#range && this.time >= this.#range[1] - 0.1) this.playRange(...this.#range);
    else this.video.play().catch(() => {});
  }

  pause() {
    this.#playsWhenLoaded = false;
    this.video.pause();
  }

  stop() {
    this.#startRequest(null, false);
  }

  #startRequest(time, playing = true) {
    this.#requestId += 1;
    this.#pendingTime = time;
    this.#playsWhenLoaded = playing;
    this.video.onended = this.video.onloadedmetadata = null;
    this.video.pause();
  }

  #load(url, offset, time, playing = this.#playsWhenLoaded) {
    if (this.video.getAttribute("src")?.split("#")[0] !== url) this.video.src = url;
    this.#offset = offset;
    this.#pendingTime = time;
    this.video.controls = true;
    const seek = () => {
      this.#pendingTime = this.video.onloadedmetadata = null;
      this.video.currentTime = time - offset + SEEK_OFFSET_S;
    };
    // Before its metadata, a browser would let the time in the file's address override this one.
    if (this.video.readyState > 0) seek();
    else this.video.onloadedmetadata = seek;
    // A browser may refuse to start sound unasked. The picture then waits at the right time.
    if (playing) this.video.play().catch(() => {});
  }

  // Requests a clip. Returns null if that failed, or if another time has been requested since.
  async #requestClip(start_s, end_s, onProgress) {
    const requestId = this.#requestId;
    const body = { key: this.key, start_s, end_s, convert: this.#undecodable };
    try {
      const clip = await waitUntilPrepared("/api/playback", body, (percent) => requestId === this.#requestId && onProgress(percent));
      return requestId === this.#requestId ? clip : null;
    } catch (error) {
      this.#setStatus(error.message);
      return null;
    }
  }

  async #requestFullCopy() {
    if (this.#copying) return;
    this.#copying = true;
    const report = (percent) => this.#setStatus(`Making a copy that this browser can play… ${percent}%`);
    try {
      report(0);
      this.#fullUrl = (await waitUntilPrepared("/api/playback", { key: this.key, convert: this.#undecodable }, report)).url;
      this.#setStatus("");
      this.video.onended = null;
      this.#load(this.#fullUrl, 0, this.time, !this.video.paused || (this.#pendingTime !== null && this.#playsWhenLoaded));
    } catch (error) {
      this.#setStatus(error.message);
    } finally {
      this.#copying = false;
    }
  }

  // Retries once from a fresh copy, for when the browser lacks a codec or the cache has dropped the copy.
  #recover() {
    if (this.#undecodable) return this.#setStatus("The browser could not play this video. Reload the page to try again.");
    const time = this.time || Number(this.root.dataset.start ?? 0);
    this.#undecodable = true;
    this.#fullUrl = null;
    this.video.removeAttribute("src");
    if (this.#range) this.playRange(...this.#range);
    else this.playFrom(time);
  }

  // Pauses at `end`, checking every frame. timeupdate fires only four times a second, so the next shot would show.
  #pauseAt(end) {
    const requestId = this.#requestId;
    let held = false;
    const check = () => {
      if (requestId !== this.#requestId) return;
      const isOver = this.time >= end - 2 * SEEK_OFFSET_S;
      if (isOver && !held) {
        this.video.pause();
        this.video.currentTime = end - this.#offset - SEEK_OFFSET_S;
      }
      held = isOver;
      requestAnimationFrame(check);
    };
    check();
  }

  #setStatus(text) {
    const status = find(".status", this.root);
    if (status.textContent !== text) status.textContent = text;
  }
}
