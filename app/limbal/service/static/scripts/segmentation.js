// Requests every iris of a file, together with the image as the service decoded it.

import { postFile } from "./api.js";
import { addIrisNames } from "./messages.js";

const FILE_ERROR_CODES = new Set([
  "no_iris",
  "unsupported_format",
  "unreadable_image",
  "file_unavailable",
  "too_large",
  "invalid_parameter",
]);

/** An array of named irises for each image in `file`; a record may hold several. `extras` are `include` values. */
export async function segmentFile(file, parameters, extras, signal) {
  const postWithExtras = (path, include) => postFile(path, { ...parameters, include }, file, { signal });
  try {
    const irises = await requestIrises(postWithExtras, extras);
    return [...Map.groupBy(addIrisNames(irises), (iris) => iris.image_png).values()];
  } catch (error) {
    if (FILE_ERROR_CODES.has(error.code)) Object.assign(error, { subject: file.name, method: parameters.method });
    throw error;
  }
}

async function requestIrises(postWithExtras, extras) {
  try {
    return (await postWithExtras("v1/irises", ["image", ...extras])).irises;
  } catch (error) {
    if (error.code !== "too_large") throw error;
  }
  // The service does not repeat a large image for many irises, so request it once.
  const { irises } = await postWithExtras("v1/irises", extras);
  const { image_png } = await postWithExtras("v1/segment", ["image"]);
  return irises.map((iris) => ({ ...iris, image_png }));
}
