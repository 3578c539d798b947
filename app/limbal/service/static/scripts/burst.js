// The acceptable frames of one person, from which an enrollment or an identification is made.

import { fitsInRequest } from "./api.js";
import { EYES } from "./messages.js";

export const FRAMES_PER_EYE = 3;

export class Burst {
  #frames = { left: [], right: [] };

  /** Keep the latest frames of each acceptable iris. `part` is the `{name, file}` in which `irises` were found. */
  addFrame(part, irises) {
    for (const { eye, quality } of irises.filter((iris) => iris.quality.acceptable)) {
      const frame = { part, score: quality.score, time: Date.now() };
      this.#frames[eye] = [...this.#frames[eye], frame].slice(-FRAMES_PER_EYE);
    }
  }

  get isEmpty() {
    return EYES.every((eye) => this.countFrames(eye) === 0);
  }

  /** Whether the side of any frame is the operator's statement. */
  get hasCloseUps() {
    return EYES.some((eye) => this.#frames[eye].some(({ part }) => part.name === eye));
  }

  countFrames(eye) {
    return this.#frames[eye].length;
  }

  listIncompleteEyes(eyes) {
    return eyes.filter((eye) => this.countFrames(eye) < FRAMES_PER_EYE);
  }

  /** The eyes whose latest frame is older than `maxAgeMs`. */
  listExpiredEyes(maxAgeMs) {
    return EYES.filter((eye) => Date.now() - this.#frames[eye].at(-1)?.time > maxAgeMs);
  }

  discardFrames(eyes) {
    for (const eye of eyes) this.#frames[eye] = [];
  }

  /** Move each close-up to the other eye. Frames whose sides come from position are discarded. */
  swapSides() {
    const relabelFrames = (source, target) =>
      this.#frames[source]
        .filter(({ part }) => part.name === source)
        .map((frame) => ({ ...frame, part: { ...frame.part, name: target } }));
    this.#frames = { left: relabelFrames("right", "left"), right: relabelFrames("left", "right") };
  }

  /** The best frame of each eye, and as many of the others as fit in one request. A two-eye frame occurs once. */
  selectParts() {
    const rankings = Object.values(this.#frames).map((frames) =>
      frames.toSorted((first, second) => second.score - first.score).map(({ part }) => part),
    );
    const parts = new Set(rankings.flatMap((ranking) => ranking.slice(0, 1)));
    for (const part of rankings.flat()) {
      if (fitsInRequest([...parts, part].map(({ file }) => file))) parts.add(part);
    }
    return [...parts];
  }
}
