// The subjects of the gallery that match a person.

import { createElement, createTable } from "./dom.js";

const listFormat = new Intl.ListFormat("en");

export const describeCandidates = (candidates) => listFormat.format(candidates.map(({ subject_id }) => subject_id));

export function createCandidateCard(heading, candidates, ...notes) {
  const rows = candidates.map(({ subject_id, distance, eyes }) => ({
    cells: [subject_id, distance.toFixed(3), listFormat.format(eyes)],
  }));
  return createElement(
    "div",
    { className: "card full-width" },
    createElement("h2", {}, heading),
    rows.length > 0 ? createTable(["Subject id", "Distance", "Matching eyes"], rows) : "",
    ...notes.map((note) => createElement("p", { className: "note" }, note)),
  );
}
