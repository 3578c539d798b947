// Draws results as SVG in the image's own coordinates, so that they stay sharp at any zoom.

import { createElement, createSvgElement } from "./dom.js";
import { buildPngUrl } from "./files.js";
import { addLabels } from "./labels.js";

// `label` is the value in `layers_png`. The colours are those of the legend in page.css.
const LAYERS = {
  texture: { label: 1, colour: [0, 200, 120] },
  lashes: { label: 3, colour: [255, 60, 200] },
  reflections: { label: 4, colour: [255, 220, 0] },
};
const LAYER_ALPHA = 90;
const LAYER_SIDE_IN_RADII = 3;
const MAX_LAYER_SIDE = 1024;

/** The result's (0, 0) is the centre of a pixel, so the image starts at (-0.5, -0.5). */
const getImageBox = ({ width, height }) => ({ x: -0.5, y: -0.5, width, height });

function createSvg({ x, y, width, height }, ariaLabel, ...children) {
  const attributes = { viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": ariaLabel };
  return createSvgElement("svg", attributes, ...children);
}

const createImage = ({ image, image_png }) =>
  createSvgElement("image", { ...getImageBox(image), href: buildPngUrl(image_png) });

function createCircles({ pupil, limbus, quality }) {
  const circles = [pupil, limbus].map(({ x, y, r }) => createSvgElement("circle", { cx: x, cy: y, r }));
  return createSvgElement("g", { class: quality.acceptable ? "circles acceptable" : "circles" }, ...circles);
}

function createEyelids({ eyelids }) {
  return Object.values(eyelids)
    .filter(Boolean)
    .flatMap(({ line, curve }) => [
      createSvgElement("polyline", { class: "lid-lines", points: line.join(" ") }),
      createSvgElement("polyline", { class: "lid-curves", points: curve.join(" ") }),
    ]);
}

/** `[start, length]` of the layers along one axis of the image. */
function computeLayerSpan(centre, radius, imageLength) {
  const length = Math.min(Math.ceil(LAYER_SIDE_IN_RADII * radius), imageLength);
  return [Math.min(Math.max(Math.round(centre - length / 2), 0), imageLength - length), length];
}

/** One translucent image for each of LAYERS. They cover only the iris, because the image may be very large. */
async function createLayers({ image, limbus, layers_png }) {
  // WebKit clips a crop that leaves the image, where other browsers pad it, so the crop stays inside.
  const [left, width] = computeLayerSpan(limbus.x, limbus.r, image.width);
  const [top, height] = computeLayerSpan(limbus.y, limbus.r, image.height);
  const bitmap = await createImageBitmap(new Blob([Uint8Array.fromBase64(layers_png)]), left, top, width, height);
  const canvasSize = { width: Math.min(width, MAX_LAYER_SIDE), height: Math.min(height, MAX_LAYER_SIDE) };
  const canvas = createElement("canvas", canvasSize);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingEnabled = false; // labels must not be interpolated
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const labels = context.getImageData(0, 0, canvas.width, canvas.height).data;
  return Object.entries(LAYERS).map(([name, { label, colour }]) => {
    const pixels = context.createImageData(canvas.width, canvas.height);
    const rgba = [...colour, LAYER_ALPHA];
    for (let offset = 0; offset < labels.length; offset += 4) {
      if (labels[offset] === label) pixels.data.set(rgba, offset);
    }
    context.putImageData(pixels, 0, 0);
    const box = { x: left - 0.5, y: top - 0.5, width, height, preserveAspectRatio: "none" };
    return createSvgElement("image", { class: name, ...box, href: canvas.toDataURL() });
  });
}

function createFrame(irises, ariaLabel, children) {
  const svg = createSvg(getImageBox(irises[0].image), ariaLabel, ...children, ...irises.map(createCircles));
  const frame = createElement("div", { className: "frame" }, svg);
  addLabels(frame, irises);
  return frame;
}

/** The circles and labels of `irises` on a transparent background. */
export const createOutlines = (irises) => createFrame(irises, "The outline of each iris", []);

/** The image of `irises` with their circles and labels, and their layers and eyelids if they have `layers_png`. */
export async function createAnnotatedImage(irises) {
  const layeredIrises = irises.filter((iris) => iris.layers_png);
  const layers = (await Promise.all(layeredIrises.map(createLayers))).flat();
  const children = [createImage(irises[0]), ...layers, ...layeredIrises.flatMap(createEyelids)];
  return createFrame(irises, "The image, with each iris outlined", children);
}

/** The part of the image that a cropped record holds: 3.2 by 2.4 radii. */
export function createIrisCrop(iris, ariaLabel) {
  const { x, y, r } = iris.limbus;
  const box = { x: x - 1.6 * r, y: y - 1.2 * r, width: 3.2 * r, height: 2.4 * r };
  return createSvg(box, ariaLabel, createImage(iris), createCircles(iris));
}
