// Asks before work is discarded. Unlike that of `confirm`, the dialog's default button keeps the work.

import { getElement } from "./dom.js";

/** Resolves to whether to proceed. `unsavedWork` is a sentence on what would be lost, or falsy if nothing would. */
export async function confirmDiscard(unsavedWork) {
  if (!unsavedWork) return true;
  const dialog = getElement("discard-dialog");
  const { promise, resolve } = Promise.withResolvers();
  getElement("discard-text").textContent = unsavedWork;
  dialog.returnValue = "";
  dialog.onclose = () => resolve(dialog.returnValue === "discard");
  dialog.showModal();
  return promise;
}
