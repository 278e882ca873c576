// Holds each gloss back until the frame that it belongs to is on the screen.

import { TICKS_A_SECOND } from "./video.js";

const STALLED_MS = 1500;

export class Captions {
  #waiting = [];
  #number = 0;
  #lastFrame = -Infinity;

  constructor(show) {
    this.show = show;
  }

  add({ gloss, number, time }) {
    if (number === this.#number) return;
    this.#number = number;
    this.#waiting.push({ gloss, ticks: Math.round(time * TICKS_A_SECOND) });
    // A hidden tab shows no frames, and a screen reader should still hear the glosses.
    const flushIfStalled = () => performance.now() - this.#lastFrame >= STALLED_MS && this.#release(() => true);
    flushIfStalled();
    setTimeout(flushIfStalled, STALLED_MS + 1);
  }

  frame(shown) {
    this.#lastFrame = performance.now();
    // Times are rounded to milliseconds, and RTP's wrap at 32 bits.
    this.#release(({ ticks }) => !ticks || ((shown + 100 - ticks) | 0) >= 0);
  }

  #release(isDue) {
    while (this.#waiting.length && isDue(this.#waiting[0])) this.show(this.#waiting.shift().gloss);
  }
}
