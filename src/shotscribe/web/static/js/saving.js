// The save controller. One Saver guards one thing, such as a form or a deck, and sends one request at a time for it.

import { createElement, warnOnLeaving } from "./dom.js";
import { clearFailure, showFailure } from "./failures.js";

const TYPING_PAUSE_MS = 800;
const STATUSES = { saving: "Saving…", saved: "Saved", failed: "Not saved" };

export class Saver {
  #queue = []; // the first is being sent, or has failed
  #sending = null;
  #timer;
  #state = "saved";
  #status;
  #choices;

  // `status` is an element that tells the state. `hasUnsavedWork` reports work that isn't queued, such as an open form.
  // `choices(error)` gives buttons to offer beside "Try again" when a queued change fails.
  constructor({ status, hasUnsavedWork = () => false, choices = () => [] } = {}) {
    [this.#status, this.#choices] = [status, choices];
    warnOnLeaving(() => this.isPending || hasUnsavedWork());
  }

  get isPending() {
    return this.#queue.length > 0 || this.#sending !== null;
  }

  // Sends what a press of `control` asks for, and ignores presses meanwhile. Returns what `send` does, or undefined if
  // the press was ignored or failed. A failure is shown in the control's form, and pressing again tries again.
  async submit(control, send) {
    if (this.#sending) return undefined;
    control.ariaBusy = "true";
    clearFailure(this);
    const answer = await this.#exclusively(send, (error) => showFailure(this, [error.message], control));
    control.ariaBusy = "false";
    if (this.#queue.length) this.flush();
    return answer;
  }

  // Queues a change that the page already shows. One that fails stays queued, and holds back the later ones.
  enqueue(send) {
    this.#queue.push({ send });
    return this.flush();
  }

  // Queues a change to be sent once the typing pauses. It replaces a waiting change of the same name.
  enqueueSoon(name, send) {
    const waiting = this.#queue.findLast((change) => change.name === name && !change.isSending);
    if (waiting) waiting.send = send;
    else this.#queue.push({ name, send });
    if (this.#state !== "failed") this.#show("saving");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), TYPING_PAUSE_MS);
  }

  // Sends all that is queued, and returns whether it was saved.
  async flush() {
    clearTimeout(this.#timer);
    while (this.isPending) {
      await (this.#sending ?? this.#sendFirst());
      if (this.#state === "failed" && this.#queue.length) return false;
    }
    return true;
  }

  // Drops the queued changes, when the user has chosen to lose them.
  discard() {
    clearTimeout(this.#timer);
    this.#queue = [];
    clearFailure(this);
    this.#show("saved");
  }

  #sendFirst() {
    const [change] = this.#queue;
    change.isSending = true;
    const send = async () => {
      await change.send();
      this.#queue = this.#queue.filter((other) => other !== change);
      clearFailure(this);
    };
    return this.#exclusively(send, (error) => {
      change.isSending = false;
      const retry = createElement("button", { className: "button", type: "button", onclick: () => this.flush() }, "Try again");
      showFailure(this, [`Not saved. ${error.message}`, retry, ...this.#choices(error)]);
    });
  }

  #exclusively(send, onFailure) {
    const finish = (state) => {
      this.#sending = null;
      this.#show(state);
    };
    this.#show("saving");
    this.#sending = (async () => send())().then(
      (answer) => {
        finish(this.#queue.length ? "saving" : "saved");
        return answer;
      },
      (error) => {
        finish("failed");
        onFailure(error);
      },
    );
    return this.#sending;
  }

  #show(state) {
    this.#state = state;
    if (this.#status) this.#status.textContent = STATUSES[state];
  }
}
