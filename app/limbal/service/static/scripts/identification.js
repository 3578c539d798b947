// The search of the gallery for one person.

import { postParts } from "./api.js";
import { createCandidateCard, describeCandidates } from "./candidates.js";
import { listFrameNotes } from "./frame-notes.js";
import { getImageParameters } from "./settings.js";
import { showStatus } from "./status.js";

/** It has the interface of Enrollment. The result is not cached, because the gallery changes. */
export class Identification {
  static getParameters = getImageParameters;

  isFinal = false;
  #parts;
  #frames = [];

  constructor(parts) {
    this.#parts = parts;
  }

  describeUnsavedWork() {
    return null;
  }

  listPartNotes() {
    return listFrameNotes(this.#frames, getImageParameters().method);
  }

  async show(container, signal) {
    showStatus("Searching the gallery…");
    const result = await postParts("v1/identify", getImageParameters(), this.#parts, { signal });
    const { candidates, threshold, subject_count, conclusive } = result;
    this.#frames = result.frames;
    this.isFinal = conclusive;
    const note =
      `Subjects searched: ${subject_count.toLocaleString("en")}. ` +
      `A match has a distance of at most ${threshold.toFixed(3)}.`;
    container.replaceChildren(createCandidateCard(candidates.length > 0 ? "Matches" : "No match", candidates, note));
    container.scrollIntoView({ block: "nearest" });
    showStatus(...describeIdentification(result));
  }
}

function describeIdentification({ candidates, conclusive, advice }) {
  if (candidates.length === 1) return [`Identified as ${describeCandidates(candidates)}.`, "success"];
  if (candidates.length > 1) return [`Several subjects match: ${describeCandidates(candidates)}.`, "warning"];
  if (conclusive) return ["This person is not in the gallery.", "error"];
  const message = `Undecided: no image shows an iris well enough. Capture again. ${advice[0]?.message ?? ""}`;
  return [message.trim(), "warning"];
}
