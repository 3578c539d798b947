// The view that enrolls from files.

import { createElement, getElement } from "../dom.js";
import { enrollParts } from "../enrollment.js";
import { openFileDialog } from "../files.js";
import { describeProblem, describeQuality, EYE_NAMES } from "../messages.js";
import { showStatus } from "../status.js";
import { runTask } from "../tasks.js";

const PART_LABELS = { ...EYE_NAMES, image: "Both eyes" };

/** `{name, file, row}` for each file, where `name` is that of its multipart part. */
let parts = [];
let isSubmitted = false;

export function addFiles(files, { partName = "image" } = {}) {
  for (const file of files) {
    const part = { name: partName, file };
    part.row = createRow(part);
    parts.push(part);
    getElement("enroll-files").append(part.row);
  }
  resetSubmission();
}

function removeParts(removedParts) {
  for (const { row } of removedParts) row.remove();
  parts = parts.filter((part) => !removedParts.includes(part));
  resetSubmission();
}

function resetSubmission() {
  isSubmitted = false;
  refreshView();
}

export function refreshView() {
  getElement("enroll-actions").hidden = parts.length === 0;
  getElement("enroll-results").replaceChildren();
  for (const { row } of parts) row.querySelector(".note").replaceChildren();
  runTask(async (signal) => {
    if (isSubmitted) {
      showFrameOutcomes((await enrollParts(parts, {}, getElement("enroll-results"), signal)).frames);
    } else {
      showStatus(parts.length > 0 ? "Check each file's eye, then enroll." : "Drop or choose the images of one person.");
    }
  });
}

function createRow(part) {
  const { name: fileName } = part.file;
  const options = Object.entries(PART_LABELS).map(
    ([name, label]) => new Option(label, name, false, name === part.name),
  );
  const select = createElement("select", { ariaLabel: `Eye in ${fileName}` }, ...options);
  select.onchange = () => {
    part.name = select.value;
    resetSubmission();
  };
  return createElement(
    "li",
    { className: "toolbar" },
    createElement("div", {}, createElement("p", {}, fileName), createElement("p", { className: "note" })),
    select,
    createElement("button", { ariaLabel: `Remove ${fileName}`, onclick: () => removeParts([part]) }, "Remove"),
  );
}

function showFrameOutcomes(frames) {
  // A TIFF has a frame for each page, and the indices then do not identify the files.
  if (frames.at(-1).index !== parts.length - 1) {
    const messages = new Set(frames.filter(({ code }) => code).map(describeProblem));
    const paragraphs = [...messages].map((message) => createElement("p", { className: "error" }, message));
    const heading = createElement("h2", {}, "Unused frames");
    if (messages.size > 0)
      getElement("enroll-results").append(createElement("div", { className: "card" }, heading, ...paragraphs));
    return;
  }
  for (const frame of frames) {
    const text = frame.code ? describeProblem(frame) : `${EYE_NAMES[frame.eye]}: ${describeQuality(frame)}.`;
    const className = frame.code ? "error" : frame.acceptable ? "success" : "warning";
    parts[frame.index].row.querySelector(".note").append(createElement("span", { className }, text), " ");
  }
}

for (const zone of getElement("enroll-view").querySelectorAll(".drop-zone")) {
  zone.querySelector("button").onclick = () =>
    openFileDialog((files) => addFiles(files, { partName: zone.dataset.part }), { multiple: true });
}
getElement("enroll-clear").onclick = () => removeParts(parts);
getElement("enroll-submit").onclick = () => {
  isSubmitted = true;
  refreshView();
};
