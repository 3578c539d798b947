// The name under each iris. Labels are HTML, so that their size does not depend on the image's or on the zoom.

import { createElement } from "./dom.js";

const GAP_PIXELS = 4;
// The label's left edge from the iris's centre, in label widths: centred, then to the left, then to the right.
const ALIGNMENTS = [-0.5, -1, 0];

/** Add the labels to `frame`, and position them whenever its size changes. */
export function addLabels(frame, irises) {
  const labels = irises.map(({ name }) => createElement("span", { className: "iris-label" }, name));
  frame.append(...labels);
  new ResizeObserver(() => positionLabels(frame, labels, irises)).observe(frame);
}

const intersects = (first, second) =>
  first.x < second.x + second.width + GAP_PIXELS &&
  second.x < first.x + first.width + GAP_PIXELS &&
  first.y < second.y + second.height &&
  second.y < first.y + first.height;

/** Each label takes its first candidate box that is free. Two labels that would overlap both move outwards. */
function positionLabels(frame, labels, irises) {
  const candidates = labels.map((label, index) => listCandidateBoxes(frame, label, irises[index]));
  const usedBoxes = [];
  for (const [index, boxes] of candidates.entries()) {
    const isCentreContested = candidates.some(
      ([other], otherIndex) => otherIndex !== index && intersects(boxes[0], other),
    );
    const isFree = (box) => !usedBoxes.some((other) => intersects(box, other));
    const box = boxes.slice(isCentreContested ? 1 : 0).find(isFree) ?? boxes[0];
    usedBoxes.push(box);
    Object.assign(labels[index].style, { left: `${box.x}px`, top: `${box.y}px` });
  }
}

function listCandidateBoxes({ clientWidth, clientHeight }, { offsetWidth: width, offsetHeight: height }, iris) {
  const { x, y, r } = iris.limbus;
  const scale = clientWidth / iris.image.width;
  const clamp = (value, maximum) => Math.max(Math.min(value, maximum), 0);
  const [belowY, aboveY] = [scale * (y + r) + GAP_PIXELS, scale * (y - r) - GAP_PIXELS - height];
  return [belowY, aboveY, belowY + height + 1, aboveY - height - 1].flatMap((top) =>
    ALIGNMENTS.map((alignment) => ({
      x: clamp(scale * x + alignment * (width + GAP_PIXELS) + GAP_PIXELS / 2, clientWidth - width),
      y: clamp(top, clientHeight - height - GAP_PIXELS),
      width,
      height,
    })),
  );
}
