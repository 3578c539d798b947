// The acceptable frames of one person, from which an enrollment is made.

import { fitsInRequest } from "./api.js";

export const FRAMES_PER_EYE = 3;

export class Burst {
  #frames = { left: [], right: [] };

  /** Keep the latest frames of each acceptable iris. `part` is the `{name, file}` in which `irises` were found. */
  addFrame(part, irises) {
    for (const { eye, quality } of irises.filter((iris) => iris.eye && iris.quality.acceptable)) {
      this.#frames[eye] = [...this.#frames[eye], { part, score: quality.score }].slice(-FRAMES_PER_EYE);
    }
  }

  countFrames(eye) {
    return this.#frames[eye].length;
  }

  listIncompleteEyes(eyes) {
    return eyes.filter((eye) => this.countFrames(eye) < FRAMES_PER_EYE);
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
