// The one place that knows the current time of the video page. The player and the panels follow it.

const SAME_TIME_S = 0.03; // the player goes a little past the time that it is given
const BEFORE_END_S = 0.001;

// Sends "move" whenever the time changes. Its `detail` is true for a jump, and false for playing on.
export class Playhead extends EventTarget {
  #player;
  #cuts;

  // `cuts()` gives the start of every shot and then the end of the last. There is no `player` if the file is gone.
  constructor(time, cuts, player) {
    super();
    [this.time, this.#cuts, this.#player] = [time, cuts, player];
    player?.video.addEventListener("seeking", () => this.#followPlayer(true));
    player?.video.addEventListener("timeupdate", () => this.#followPlayer(false));
  }

  seek(time, { playing = true } = {}) {
    this.#moveTo(time, true);
    this.#player?.playFrom(this.time, playing);
    const address = new URL(location);
    address.searchParams.set("t", this.time);
    history.replaceState(null, "", address);
  }

  // Goes forward or back by a number of shots, if there are that many.
  step(count) {
    const starts = this.#cuts().slice(0, -1);
    const start = starts[starts.findLastIndex((each) => each <= this.time) + count];
    if (start !== undefined) this.seek(start);
  }

  #followPlayer(isJump) {
    const { isLoaded, time } = this.#player;
    if (isLoaded && Math.abs(time - this.time) > SAME_TIME_S) this.#moveTo(time, isJump);
  }

  #moveTo(time, isJump) {
    this.time = Math.min(time, this.#cuts().at(-1) - BEFORE_END_S);
    this.dispatchEvent(new CustomEvent("move", { detail: isJump }));
  }
}
