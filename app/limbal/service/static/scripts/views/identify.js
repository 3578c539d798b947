// The view that searches the gallery, from a camera or from files.

import { getServiceInfo, ProblemError } from "../api.js";
import { CameraSource } from "../camera-source.js";
import { getElement } from "../dom.js";
import { FileSource } from "../file-source.js";
import { Identification } from "../identification.js";
import { runTask } from "../tasks.js";

const SOURCE_FACTORIES = {
  camera: (container) => new CameraSource(container, Identification, "Start the camera. The search is automatic."),
  files: (container) => new FileSource(container, Identification, "Identify"),
};

const sourceButtons = getElement("identify-sources");
/** Each is created on first use. */
const sources = {};
let sourceName = "camera";

export function refreshView() {
  if (getServiceInfo()?.gallery) return activateSource(sourceName).refresh();
  runTask(async () => {
    if (!getServiceInfo().gallery) throw new ProblemError({ code: "gallery_disabled" });
    refreshView();
  });
}

export const addFiles = (files, options) => activateSource("files").addFiles(files, options);

function activateSource(name) {
  sourceName = name;
  sourceButtons.hidden = false;
  for (const button of sourceButtons.children) {
    button.ariaPressed = button.value === name;
    getElement(`identify-${button.value}`).hidden = button.value !== name;
  }
  return (sources[name] ??= SOURCE_FACTORIES[name](getElement(`identify-${name}`)));
}

sourceButtons.onclick = ({ target }) =>
  target.value && target.value !== sourceName && activateSource(target.value).refresh();
