// The banner: one message at a time, with the controls that resolve an error.

import { getElement, updateText } from "./dom.js";
import { describeProblem, isRetryable } from "./messages.js";

/** `tone` is "", "success", "warning" or "error". */
export function showStatus(message, tone = "") {
  updateText(getElement("status"), message);
  getElement("banner").className = tone;
  for (const id of ["retry", "key-form", "error-details"]) getElement(id).hidden = true;
}

/** A line on what the page did with the operator's input. It stays until the next task. */
export function showNotice(message) {
  updateText(getElement("notice"), message);
}

/** `error.subject`, if set, names the file that caused the error. */
export function showError(error) {
  const message = describeProblem(error);
  showStatus(error.subject ? `${error.subject}: ${message}` : message, "error");
  getElement("retry").hidden = !isRetryable(error);
  getElement("error-details").hidden = !error.message;
  getElement("error-details").lastElementChild.textContent = `${error.code ?? error.name}: ${error.message}`;
  if (error.code === "key_required" || error.code === "key_rejected") {
    getElement("key-form").hidden = false;
    getElement("key").focus();
    getElement("key").select();
  }
}
