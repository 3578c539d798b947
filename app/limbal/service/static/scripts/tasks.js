// Runs one task at a time. A new task aborts the previous one, so a late response never replaces a newer result.

import { getServiceInfo, loadServiceInfo } from "./api.js";
import { getElement } from "./dom.js";
import { applyServiceDefaults } from "./settings.js";
import { showError, showNotice } from "./status.js";

let controller = new AbortController();
let lastTask = null;

/** `task` is an async function of an AbortSignal. Its error is shown in the banner. */
export async function runTask(task) {
  controller.abort();
  controller = new AbortController();
  lastTask = task;
  showNotice("");
  const { signal } = controller;
  try {
    await loadServiceInfo(signal);
    signal.throwIfAborted();
    applyServiceDefaults();
    getElement("identify-link").hidden = !getServiceInfo().gallery;
    await task(signal);
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
}

export const retryTask = () => runTask(lastTask);
