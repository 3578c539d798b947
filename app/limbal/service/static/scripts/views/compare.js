// The view that compares the irises of two files.

import { postParts } from "../api.js";
import { createElement, getElement } from "../dom.js";
import { openFileDialog } from "../files.js";
import { createVerdict } from "../iris-card.js";
import { createAnnotatedImage } from "../overlay.js";
import { segmentFile } from "../segmentation.js";
import { getImageParameters } from "../settings.js";
import { showStatus } from "../status.js";
import { runTask } from "../tasks.js";

const VERDICTS = new Map([
  [true, ["Match: both images show the same iris.", "success"]],
  [false, ["No match: the irises differ.", "error"]],
  [null, ["Undecided: too little of the iris shows in both images. Capture them again.", "warning"]],
]);

const eyeSelect = getElement("compare-eye");
const parts = [...getElement("compare-view").querySelectorAll(".drop-zone")].map((zone) => ({
  name: zone.dataset.part,
  file: null,
  zone,
  thumbnail: zone.querySelector(".thumbnail"),
}));

/** Two files fill both parts. One fills `partName`, or else the first empty part, or else the probe. */
export function addFiles(files, { partName } = {}) {
  if (files.length > 1) {
    for (const [index, part] of parts.entries()) part.file = files[index];
  } else {
    const part = parts.find(({ name, file }) => (partName ? name === partName : !file)) ?? parts[1];
    [part.file] = files;
  }
  // The choice of an eye applied to the previous files.
  eyeSelect.value = "";
  getElement("compare-eye-field").hidden = true;
  refreshView();
}

export function refreshView() {
  getElement("compare-results").replaceChildren();
  for (const { thumbnail, file } of parts) thumbnail.replaceChildren(...(file ? [file.name] : []));
  runTask(async (signal) => {
    showStatus("Looking for irises…");
    let maxIrisCount = 0;
    for (const part of parts.filter(({ file }) => file)) {
      maxIrisCount = Math.max(maxIrisCount, await showThumbnail(part, signal));
    }
    if (parts.some(({ file }) => !file))
      return showStatus("Drop or choose two images to see if they show the same iris.");
    getElement("compare-eye-field").hidden = maxIrisCount < 2;
    if (maxIrisCount > 1 && !eyeSelect.value) return showStatus("Choose which eye to compare.", "warning");
    await compareParts(signal);
  });
}

/** Returns the number of irises in the part's file. */
async function showThumbnail({ file, thumbnail }, signal) {
  const images = await segmentFile(file, getImageParameters(), [], signal);
  const frames = await Promise.all(images.map(createAnnotatedImage));
  signal.throwIfAborted();
  thumbnail.replaceChildren(...frames, file.name);
  return images.flat().length;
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
  const { match, distance, threshold, compared_bits, rotation_degrees } = comparison;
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
  showStatus(...VERDICTS.get(match));
}

for (const { name, zone } of parts) {
  zone.querySelector("button").onclick = () => openFileDialog((files) => addFiles(files, { partName: name }));
}
eyeSelect.onchange = refreshView;
