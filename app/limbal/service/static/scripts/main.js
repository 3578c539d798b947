// The entry point: switches between the views, and passes them settings changes and dropped or pasted files.

import { setApiKey } from "./api.js";
import { getElement } from "./dom.js";
import { initializeSettings } from "./settings.js";
import { showNotice, showStatus } from "./status.js";
import { retryTask } from "./tasks.js";
import * as capture from "./views/capture.js";
import * as compare from "./views/compare.js";
import * as enroll from "./views/enroll.js";
import * as identify from "./views/identify.js";
import * as inspect from "./views/inspect.js";

const VIEWS = { capture, enroll, identify, inspect, compare };
const { dataset } = document.body;

function activateView(name) {
  dataset.view = name;
  for (const link of document.querySelectorAll("nav a")) {
    const isActive = link.hash === `#${name}`;
    link.ariaCurrent = isActive ? "page" : null;
    getElement(`${link.hash.slice(1)}-view`).hidden = !isActive;
  }
  getElement("eyes-label").textContent = name === "identify" ? "Eyes to capture" : "Eyes to enroll";
  return VIEWS[name];
}

function navigateToView(name) {
  history.pushState(null, "", `#${name}`);
  return activateView(name);
}

function showViewFromUrl() {
  const name = location.hash.slice(1);
  activateView(Object.hasOwn(VIEWS, name) ? name : "capture").refreshView();
}

async function receiveFiles(fileList, options) {
  const files = [...fileList];
  if (files.length === 0) return;
  if (dataset.view !== "capture") return VIEWS[dataset.view].addFiles(files, options);
  const [name, title] = files.length > 1 ? ["enroll", "Enroll files"] : ["inspect", "Inspect"];
  await navigateToView(name).addFiles(files, options);
  showNotice(`Live capture takes no files, so the page went to “${title}”.`);
}

function retryLastTask() {
  showStatus("Connecting…");
  retryTask();
}

initializeSettings(() => VIEWS[dataset.view].refreshView());
getElement("retry").onclick = retryLastTask;
getElement("key-form").onsubmit = (event) => {
  event.preventDefault();
  setApiKey(getElement("key").value);
  retryLastTask();
};
document.addEventListener("inspectionrequest", ({ detail: file }) => {
  navigateToView("inspect");
  if (file) inspect.addFiles([file], { isUnsaved: true });
  else inspect.showSample();
  getElement("inspect-sample").focus();
});
// The first click may have changed the control under the pointer.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("button") && event.stopPropagation(),
  { capture: true },
);
document.onpaste = ({ clipboardData }) => receiveFiles(clipboardData.files, { isUnsaved: true });
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  receiveFiles(event.dataTransfer.files, { partName: event.target.closest("[data-part]")?.dataset.part });
};
window.onbeforeunload = (event) => {
  if (capture.hasUnsavedWork() || enroll.hasUnsavedWork()) event.preventDefault();
};
window.onhashchange = showViewFromUrl;
showStatus("Connecting…");
showViewFromUrl();
