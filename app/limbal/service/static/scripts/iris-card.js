// The verdict, measures and intermediate images of one iris.

import { createElement, createTable } from "./dom.js";
import { buildPngUrl, createDownloadButton } from "./files.js";
import { describeQuality } from "./messages.js";

/** The verdict and, for an unacceptable capture, its most useful advice. */
export function createVerdict(quality) {
  const className = `verdict ${quality.acceptable ? "success" : "warning"}`;
  return createElement("p", { className }, `${describeQuality(quality)}. ${quality.advice[0]?.message ?? ""}`.trim());
}

export function createMatchProbability({ measures }) {
  const probability = measures.match_probability?.value ?? null;
  if (probability === null) return "";
  // An estimate is never certain, so it is not rounded up to 100%.
  const percent = Math.min(Math.round(100 * probability), 99);
  return createElement("p", { className: "note" }, `Chance of matching a good capture of this eye: ${percent}%.`);
}

function createFigure(png, caption) {
  const image = createElement("img", { src: buildPngUrl(png), alt: "" });
  return createElement("figure", {}, image, createElement("figcaption", {}, caption));
}

const createDisclosure = (summary, content, open = false) =>
  createElement("details", { open }, createElement("summary", {}, summary), content);

function describeLimits({ minimum, maximum }) {
  if (maximum === null) return minimum === null ? "" : `from ${minimum}`;
  return minimum === null ? `up to ${maximum}` : `${minimum} to ${maximum}`;
}

function createMeasureTable(measures) {
  const rows = Object.entries(measures).map(([name, measure]) => {
    const { value, reason, passed } = measure;
    const verdict = passed === null ? "" : passed ? "passed" : "failed";
    const cells = [name.replaceAll("_", " "), value ?? reason ?? "", describeLimits(measure), verdict];
    return { cells, className: passed === false ? "error" : "" };
  });
  return createTable(["Measure", "Value", "Limits", "Verdict"], rows);
}

export function createIrisCard(iris, fileName, { isStagesOpen }) {
  const { name, eye, method, quality, confidence, limbus, timings_ms } = iris;
  const summary =
    `${eye ? "" : "The image does not show which eye this is. "}Diameter ${Math.round(2 * limbus.r)} pixels, ` +
    `confidence ${confidence.toFixed(2)}, segmented in ${timings_ms.segment.toFixed(1)} ms.`;
  const stages = iris.stages.map((stage, index) => createFigure(stage.png, `${index + 1}. ${stage.name}`));
  const maskFileName = [fileName, method, eye, "mask.png"].filter(Boolean).join(".");
  return createElement(
    "article",
    { className: "card" },
    createElement("h2", {}, name),
    createVerdict(quality),
    createMatchProbability(quality),
    createElement("p", { className: "note" }, summary),
    createFigure(iris.polar_png, "The iris unwrapped, with the pupil at the top"),
    createDisclosure("Quality measures", createMeasureTable(quality.measures)),
    createDisclosure("Stages", createElement("div", { className: "stages" }, ...stages), isStagesOpen),
    createDownloadButton("Download the mask", maskFileName, iris.mask_png),
  );
}
