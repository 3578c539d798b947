// The entry point: switches between the views, and passes them settings changes and dropped or pasted files.

import { setApiKey } from "./api.js";
import { getElement } from "./dom.js";
import { initializeSettings } from "./settings.js";
import { showStatus } from "./status.js";
import { retryTask } from "./tasks.js";
import * as capture from "./views/capture.js";
import * as compare from "./views/compare.js";
import * as enroll from "./views/enroll.js";
import * as inspect from "./views/inspect.js";

const VIEWS = { capture, enroll, inspect, compare };
const { dataset } = document.body;

function activateView(name) {
  dataset.view = name;
  for (const link of document.querySelectorAll("nav a")) {
    const isActive = link.hash === `#${name}`;
    link.ariaCurrent = isActive ? "page" : null;
    getElement(`${link.hash.slice(1)}-view`).hidden = !isActive;
  }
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

function receiveFiles(fileList, options) {
  const files = [...fileList];
  if (files.length === 0) return;
  let view = VIEWS[dataset.view];
  if (view === capture || view === inspect) view = navigateToView(files.length > 1 ? "enroll" : "inspect");
  view.addFiles(files, options);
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
getElement("capture-sample").onclick = () => {
  navigateToView("inspect").showSample();
  getElement("inspect-sample").focus();
};
document.onpaste = ({ clipboardData }) => receiveFiles(clipboardData.files, { isPasted: true });
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  receiveFiles(event.dataTransfer.files, { partName: event.target.closest("[data-part]")?.dataset.part });
};
window.onhashchange = showViewFromUrl;
showStatus("Connecting…");
showViewFromUrl();
