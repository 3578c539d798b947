// An annotated image with a caption and zoom. Panning is the browser's own scrolling.

import { createElement } from "./dom.js";
import { createAnnotatedImage } from "./overlay.js";

const MIN_ZOOM_LIMIT = 4;
const IRIS_VIEW_IN_RADII = 2.8;

/** `view` is `{zoom, centreX, centreY}`. The viewer starts from it and updates it, so it can be passed to another. */
export async function createViewer(irises, caption, view) {
  const { width, height } = irises[0].image;
  const frame = await createAnnotatedImage(irises);
  const viewport = createElement(
    "div",
    { className: "viewport", tabIndex: 0, role: "group", ariaLabel: caption },
    frame,
  );
  viewport.style.setProperty("--aspect-ratio", width / height);
  const computeIrisZoom = ({ limbus }) => Math.max(Math.min(width, height) / (IRIS_VIEW_IN_RADII * limbus.r), 1);
  const maxZoom = Math.ceil(Math.max(MIN_ZOOM_LIMIT, view.zoom, ...irises.map((iris) => 2 * computeIrisZoom(iris))));
  const slider = createElement("input", { type: "range", min: 1, max: maxZoom, step: 0.1, value: 1 });

  /** `centreX` and `centreY` are fractions of the image's width and height. */
  function setZoom(zoom, centreX, centreY) {
    Object.assign(view, { zoom, centreX, centreY });
    slider.value = zoom;
    frame.style.width = `${100 * zoom}%`;
    viewport.scrollTo(
      centreX * frame.offsetWidth - viewport.clientWidth / 2,
      centreY * frame.offsetHeight - viewport.clientHeight / 2,
    );
  }

  // The viewport has no size until it is shown.
  new ResizeObserver(() => setZoom(view.zoom, view.centreX, view.centreY)).observe(viewport, { box: "border-box" });
  viewport.onscroll = () => {
    if (frame.offsetWidth === 0) return;
    view.centreX = (viewport.scrollLeft + viewport.clientWidth / 2) / frame.offsetWidth;
    view.centreY = (viewport.scrollTop + viewport.clientHeight / 2) / frame.offsetHeight;
  };
  slider.oninput = () => setZoom(slider.valueAsNumber, view.centreX, view.centreY);
  frame.style.width = `${100 * view.zoom}%`;
  const irisButtons = irises.map((iris) => {
    const onclick = () => setZoom(computeIrisZoom(iris), iris.limbus.x / width, iris.limbus.y / height);
    return createElement("button", { onclick, ariaLabel: `Zoom to ${iris.name}` }, iris.name);
  });
  return createElement(
    "figure",
    { className: "viewer" },
    createElement("div", { className: "viewer-background" }, viewport),
    createElement(
      "figcaption",
      {},
      createElement("span", {}, `${caption}, ${width} × ${height} pixels`),
      createElement("label", {}, "Zoom", slider),
      ...irisButtons,
    ),
  );
}
