// The view that shows every iris of one file, by one method at a time.

import { fetchBlob, getServiceInfo } from "../api.js";
import { showCurlCommand } from "../curl.js";
import { createElement, getElement } from "../dom.js";
import { openFileDialog } from "../files.js";
import { createIrisCard } from "../iris-card.js";
import { segmentFile } from "../segmentation.js";
import { getDefaultMethod, getImageParameters } from "../settings.js";
import { showNotice, showStatus } from "../status.js";
import { runTask } from "../tasks.js";
import { createViewer } from "../viewer.js";

const SAMPLE_PATH = "static/sample.jpg";
const METHOD_LABELS = { fast: "Fast", hybrid: "Hybrid", unsupervised: "Unsupervised" };

const fileSelect = getElement("inspect-file");

/** Each is `{file, isUnsaved}`, or `{path}` for the sample. */
let sources = [];
let source = null;
/** The zoom and centre of each of the source's images, which outlast a change of the method or the settings. */
let views = [];
let selectedMethod = null;

export function addFiles(files, { isUnsaved } = {}) {
  setSources(files.map((file) => ({ file, isUnsaved })));
  if (files.length > 1) showNotice(`This is the first of ${files.length} files. Select another under “File”.`);
}

export function showSample() {
  setSources([{ path: SAMPLE_PATH }]);
}

function setSources(newSources) {
  sources = newSources;
  selectedMethod = null;
  fileSelect.replaceChildren(...sources.map(({ file }) => new Option(file?.name)));
  fileSelect.parentElement.hidden = sources.length < 2;
  selectSource();
}

function selectSource() {
  source = sources[fileSelect.selectedIndex];
  views = [];
  refreshView();
}

export function refreshView() {
  getElement("inspect-output").hidden = true;
  getElement("inspect-placeholder").hidden = source !== null;
  runTask(async (signal) => {
    const parameters = { ...getImageParameters(), ...(selectedMethod && { method: selectedMethod }) };
    renderMethodButtons(parameters.method);
    if (source) await inspectSource(parameters, signal);
    else showStatus("Choose an image to see each iris and its quality.");
  });
}

async function inspectSource(parameters, signal) {
  showStatus("Looking for irises…");
  const file = source.file ?? new File([await fetchBlob(source.path, signal)], "sample.jpg");
  const images = await segmentFile(file, parameters, ["layers", "polar", "stages"], signal);
  const viewers = await Promise.all(
    images.map((irises, index) =>
      createViewer(irises, file.name, (views[index] ??= { zoom: 1, centreX: 0.5, centreY: 0.5 })),
    ),
  );
  signal.throwIfAborted();
  const irises = images.flat();
  const isStagesOpen = parameters.method !== getDefaultMethod();
  getElement("inspect-figures").replaceChildren(...viewers);
  getElement("inspect-results").replaceChildren(
    ...irises.map((iris) => createIrisCard(iris, file.name, { isStagesOpen })),
  );
  updateLayerVisibility();
  showCurlCommand("v1/irises", parameters, source);
  getElement("inspect-output").hidden = false;
  showStatus(`${irises.length} ${irises.length > 1 ? "irises" : "iris"} found in ${file.name}.`, "success");
}

function renderMethodButtons(currentMethod) {
  const group = getElement("methods");
  if (group.childElementCount === 0) {
    const methods = new Set([getDefaultMethod(), ...getServiceInfo().methods]);
    group.append(...[...methods].map((value) => createElement("button", { value }, METHOD_LABELS[value])));
  }
  group.hidden = !source;
  for (const button of group.children) button.ariaPressed = button.value === currentMethod;
}

function updateLayerVisibility() {
  for (const { name, checked } of getElement("legend").elements) {
    for (const layer of getElement("inspect-figures").getElementsByClassName(name)) {
      layer.toggleAttribute("hidden", !checked);
    }
  }
}

getElement("inspect-choose").onclick = () => openFileDialog(addFiles, { multiple: true });
fileSelect.onchange = selectSource;
getElement("inspect-sample").onclick = showSample;
getElement("legend").onchange = updateLayerVisibility;
getElement("methods").onclick = ({ target }) => {
  if (!target.value) return;
  selectedMethod = target.value;
  refreshView();
};
