// Moves files between the operator and the page.

import { createElement } from "./dom.js";

const DOWNLOAD_URL_LIFETIME_MS = 60_000;

export const buildPngUrl = (base64) => `data:image/png;base64,${base64}`;

/** Open the file dialog, and pass its files to `onSelect` unless it is cancelled. */
export function openFileDialog(onSelect, { multiple = false } = {}) {
  const input = createElement("input", { type: "file", multiple, onchange: () => onSelect([...input.files]) });
  input.click();
}

/** The button uses a blob URL: a data URL would put the content in the browser's download history. */
export function createDownloadButton(label, fileName, base64, className = "") {
  function downloadFile() {
    const href = URL.createObjectURL(new Blob([Uint8Array.fromBase64(base64)], { type: "application/octet-stream" }));
    createElement("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
  }
  return createElement("button", { className, onclick: downloadFile }, label);
}
