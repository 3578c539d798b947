// Maps the frames of a response to the files that they came from.

import { describeProblem, describeQuality, EYE_NAMES } from "./messages.js";

const listFormat = new Intl.ListFormat("en");

/** `{partIndex, text, tone}` for each distinct verdict of a part. */
export function listFrameNotes(frames, method) {
  const notes = frames.map((frame) => ({
    partIndex: frame.part_index,
    text: frame.code
      ? describeProblem({ ...frame, method })
      : `${EYE_NAMES[frame.eye] ?? "Iris"}: ${describeQuality(frame)}.`,
    tone: frame.code ? "error" : frame.acceptable ? "success" : "warning",
  }));
  return [...new Map(notes.map((note) => [`${note.partIndex} ${note.text}`, note])).values()];
}

/**
 * The parts on each side of a `frames_differ` problem, as `{strayIndices, otherIndices}`. The service names the frames
 * that differ from the best one, but the best frame may be the stray, so the smaller group is taken for it.
 */
export function findStrayParts(problem, frames) {
  const comparedFrames = frames.filter(({ eye, acceptable }) => eye === problem.eye && acceptable);
  const listParts = (isListed) => [
    ...new Set(
      comparedFrames
        .filter(({ index }) => problem.frames.includes(index) === isListed)
        .map((frame) => frame.part_index),
    ),
  ];
  const [strayIndices, otherIndices] = [listParts(true), listParts(false)].toSorted((a, b) => a.length - b.length);
  return { strayIndices, otherIndices };
}

export function describeStrayParts({ strayIndices, otherIndices }, parts) {
  const listNames = (indices) => listFormat.format(indices.map((index) => parts[index].file.name));
  const mixedIndices = strayIndices.filter((index) => otherIndices.includes(index));
  if (mixedIndices.length > 0) return `The pages of ${listNames(mixedIndices)} do not all show the same iris.`;
  return `The iris in ${listNames(strayIndices)} is not the one in ${listNames(otherIndices)}.`;
}
