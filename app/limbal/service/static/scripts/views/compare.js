// The view that compares the irises of two files.

import { postParts } from "../api.js";
import { createElement, getElement } from "../dom.js";
import { openFileDialog } from "../files.js";
import { createVerdict } from "../iris-card.js";
import { describeProblem } from "../messages.js";
import { createAnnotatedImage } from "../overlay.js";
import { segmentFile } from "../segmentation.js";
import { getImageParameters } from "../settings.js";
import { showNotice, showStatus } from "../status.js";
import { runTask } from "../tasks.js";

const UNDECIDED_CAUSES = {
  too_few_bits: "too little of the iris shows in both images",
  low_quality: "an image is too poor to tell",
  shared_pattern: "both images share a pattern that is not the iris's, such as stripes or a printed contact lens",
};

const eyeSelect = getElement("compare-eye");
const parts = [...getElement("compare-view").querySelectorAll(".drop-zone")].map((zone) => ({
  name: zone.dataset.part,
  file: null,
  isRejected: false,
  thumbnail: zone.querySelector(".thumbnail"),
  chooseButton: zone.querySelector(".choose"),
  removeButton: zone.querySelector(".remove"),
}));

/** Two files fill both parts. One fills `partName`, or else the first empty or rejected part, or else the probe. */
export function addFiles(files, { partName } = {}) {
  if (files.length > 1) {
    setFiles(parts, files);
    if (files.length > 2) showNotice(`Only the first two of the ${files.length} files are compared.`);
  } else {
    const isTarget = ({ name, file, isRejected }) => (partName ? name === partName : !file || isRejected);
    setFiles([parts.find(isTarget) ?? parts[1]], files);
  }
}

function setFiles(targetParts, files) {
  for (const [index, part] of targetParts.entries()) Object.assign(part, { file: files[index], isRejected: false });
  // The choice of an eye applied to the previous files.
  eyeSelect.value = "";
  getElement("compare-eye-field").hidden = true;
  refreshView();
}

export function refreshView() {
  getElement("compare-results").replaceChildren();
  for (const { thumbnail, file, removeButton } of parts) {
    thumbnail.replaceChildren(...(file ? [file.name] : []));
    removeButton.hidden = !file;
  }
  runTask(async (signal) => {
    showStatus("Looking for irises…");
    const outcomes = [];
    for (const part of parts.filter(({ file }) => file)) outcomes.push(await showThumbnail(part, signal));
    const rejection = outcomes.find(({ error }) => error);
    if (rejection) throw rejection.error;
    if (outcomes.length < 2) return showStatus("Drop or choose two images to see if they show the same iris.");
    const hasSeveralIrises = outcomes.some(({ irisCount }) => irisCount > 1);
    getElement("compare-eye-field").hidden = !hasSeveralIrises;
    if (hasSeveralIrises && !eyeSelect.value) return showStatus("Choose which eye to compare.", "warning");
    await compareParts(signal);
  });
}

/** Returns `{irisCount}`, or `{error}` if the part's file is rejected. */
async function showThumbnail(part, signal) {
  const { file, thumbnail } = part;
  try {
    const images = await segmentFile(file, getImageParameters(), [], signal);
    const frames = await Promise.all(images.map(createAnnotatedImage));
    signal.throwIfAborted();
    part.isRejected = false;
    thumbnail.replaceChildren(...frames, file.name);
    return { irisCount: images.flat().length };
  } catch (error) {
    if (signal.aborted || !error.subject) throw error;
    part.isRejected = true;
    thumbnail.append(createElement("p", { className: "error" }, describeProblem(error)));
    return { error };
  }
}

async function compareParts(signal) {
  showStatus("Comparing…");
  const parameters = { ...getImageParameters(), ...(eyeSelect.value && { eye: eyeSelect.value }) };
  const comparison = await postParts("v1/compare", parameters, parts, { signal }).catch((error) => {
    error.subject = parts.find(({ name }) => error.detail?.startsWith(`\`${name}\``))?.file.name;
    // Both files show an iris, so only the chosen eye can be absent.
    if (error.code === "no_iris") error.reason = "chosen_eye_absent";
    throw error;
  });
  for (const { name, thumbnail } of parts) thumbnail.append(createVerdict(comparison[`${name}_quality`]));
  const { distance, threshold, compared_bits, rotation_degrees } = comparison;
  const note =
    `A match has a distance of at most ${threshold}; different irises give about 0.5. ` +
    `${compared_bits} bits were compared, at a rotation of ${rotation_degrees.toFixed(1)}°.`;
  getElement("compare-results").replaceChildren(
    createElement(
      "div",
      { className: "card" },
      createElement("h2", {}, `Distance ${distance.toFixed(3)}`),
      createElement("p", { className: "note" }, note),
    ),
  );
  showStatus(...describeComparison(comparison));
}

/** `[message, tone]`. */
function describeComparison({ match, reason }) {
  if (match === null) return [`Undecided: ${UNDECIDED_CAUSES[reason]}. Capture again.`, "warning"];
  return match ? ["Match: both images show the same iris.", "success"] : ["No match: the irises differ.", "error"];
}

for (const part of parts) {
  part.chooseButton.onclick = () => openFileDialog((files) => setFiles([part], files));
  part.removeButton.onclick = () => {
    setFiles([part], []);
    part.chooseButton.focus();
  };
}
eyeSelect.onchange = refreshView;
