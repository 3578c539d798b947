// Shows the curl command that repeats a request.

import { buildUrl, hasApiKey } from "./api.js";
import { getElement } from "./dom.js";

const COPY_LABEL = "Copy the curl line";

const quoteForShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** `source` has the `path` of a file on the service, or else a `file`, which `isUnsaved` or is on disk. */
export function showCurlCommand(route, parameters, { path, file, isUnsaved }) {
  const download = path ? `curl -sS ${quoteForShell(buildUrl(path))} | ` : "";
  const header = hasApiKey() ? ' -H "Authorization: Bearer $LIMBAL_TOKEN"' : "";
  const body = path ? "@-" : quoteForShell(`@./${file.name}`);
  const url = quoteForShell(buildUrl(route, parameters));
  getElement("curl").textContent = `${download}curl -sS${header} --data-binary ${body} ${url}`;
  getElement("curl-note").textContent = [
    hasApiKey() && "First put your API key in the variable LIMBAL_TOKEN: export LIMBAL_TOKEN='your key'.",
    isUnsaved && `Save the image as ${file.name}.`,
    path ? "The line downloads the sample and sends it." : `Run the line in the directory that holds ${file.name}.`,
  ]
    .filter(Boolean)
    .join(" ");
  Object.assign(getElement("curl-copy"), { textContent: COPY_LABEL, onclick: copyCommand });
}

async function copyCommand({ target }) {
  getSelection().selectAllChildren(getElement("curl"));
  try {
    await navigator.clipboard.writeText(getElement("curl").textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: press Ctrl+C"; // a page on plain HTTP has no clipboard
  }
}
