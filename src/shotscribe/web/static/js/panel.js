// A part of the video page that covers a span of time, and is fetched anew when the playhead leaves that span.

import { fetchFragment, withQuery } from "./api.js";
import { find, findAll, showError } from "./dom.js";

export const covers = (part, time) => Number(part.dataset.start) <= time && time < Number(part.dataset.end);

// Sends "change" when it has been replaced.
export class Panel extends EventTarget {
  #name;
  #key;
  #playhead;
  #pagedTo = null; // the time shown in place of the playhead's, once the user has paged away
  #isStale = false;
  #loading = null;

  constructor(name, key, playhead) {
    super();
    [this.#name, this.#key, this.#playhead] = [name, key, playhead];
    playhead.addEventListener("move", ({ detail: isJump }) => {
      if (isJump || (!this.#loading && covers(this.element, playhead.time))) this.#pagedTo = null;
      this.update().catch(showError);
    });
  }

  get element() {
    return find(`#${this.#name}`);
  }

  // Resolves once the panel has caught up. One request runs at a time, so answers can't overtake each other.
  async update() {
    if (this.#isBehind) this.#loading ??= this.#load().finally(() => (this.#loading = null));
    await this.#loading;
  }

  refresh() {
    this.#isStale = true;
    return this.update();
  }

  pageTo(time) {
    this.#pagedTo = time;
    return this.update();
  }

  get #time() {
    return this.#pagedTo ?? this.#playhead.time;
  }

  // An open form holds its panel, wherever the playhead goes.
  get #isHeld() {
    return Boolean(find("form.editing:not([hidden])", this.element));
  }

  get #isBehind() {
    return !this.#isHeld && (this.#isStale || !covers(this.element, this.#time));
  }

  async #load() {
    let time;
    while (this.#isBehind && (this.#isStale || time !== this.#time)) {
      [time, this.#isStale] = [this.#time, false];
      const fresh = await fetchFragment(withQuery(`/video/${this.#name}`, { key: this.#key, t: time })).catch((error) => {
        this.#isStale = true;
        throw error;
      });
      if (this.#isHeld) this.#isStale = true;
      else this.#replaceWith(fresh);
    }
  }

  // Keeps the focus, and the place in a list that still covers the same span.
  #replaceWith(fresh) {
    const old = this.element;
    const focused = old.contains(document.activeElement) && document.activeElement;
    const places = old.dataset.start === fresh.dataset.start ? findAll(".scroller", old) : [];
    const offsets = places.map((list) => [list.scrollLeft, list.scrollTop]);
    old.replaceWith(fresh);
    findAll(".scroller", fresh).forEach((list, index) => list.scrollTo(...(offsets[index] ?? [0, 0])));
    this.dispatchEvent(new Event("change"));
    if (focused) (document.getElementById(focused.id) ?? find("a[aria-current]", fresh) ?? fresh).focus({ preventScroll: true });
  }
}
