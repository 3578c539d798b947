// Requests an enrollment, and shows each eye's best frame with its record or its problem.

import { postParts } from "./api.js";
import { createElement } from "./dom.js";
import { createDownloadButton } from "./files.js";
import { createVerdict } from "./iris-card.js";
import { describeProblem, EYE_NAMES } from "./messages.js";
import { createIrisCrop } from "./overlay.js";
import { getEnrollParameters, getRecordFormat, getRequiredEyes } from "./settings.js";
import { showStatus } from "./status.js";

/** Enroll `parts`, an array of `{name, file}`, and fill `container`. Returns the service's document. */
export async function enrollParts(parts, extraParameters, container, signal) {
  showStatus("Enrolling…");
  const parameters = { ...getEnrollParameters(), ...extraParameters, include: "image" };
  const enrollment = await postParts("v1/enroll", parameters, parts, { signal });
  const eyes = getRequiredEyes();
  container.replaceChildren(...eyes.map((eye) => createEyeCard(enrollment, eye)));
  if (enrollment.accepted) {
    showStatus(`Accepted. Download the ${eyes.length > 1 ? "records" : "record"} below.`, "success");
  } else {
    showStatus(`Not accepted. ${describeRejection(enrollment)}`, "error");
  }
  container.scrollIntoView({ block: "nearest" });
  return enrollment;
}

function describeRejection({ problems: [problem], frames }) {
  // A frame that the settings exclude explains a missing eye better than the problem does.
  const excludedFrame = problem.code === "missing_eye" && frames.find(({ code }) => code === "invalid_parameter");
  if (excludedFrame) return describeProblem(excludedFrame);
  const message = problem.advice[0]?.message ?? describeProblem(problem);
  return problem.code === "same_eye_twice" ? message : `${EYE_NAMES[problem.eye]}: ${message}`;
}

function createEyeCard(enrollment, eye) {
  const { result, record } = enrollment[eye] ?? {};
  const card = createElement("article", { className: "card" }, createElement("h2", {}, EYE_NAMES[eye]));
  if (result) card.append(createIrisCrop(result, `The best frame of the ${eye} eye`), createVerdict(result.quality));
  for (const problem of enrollment.problems.filter((problem) => problem.eye === eye)) {
    card.append(createElement("p", { className: "error" }, describeProblem(problem)));
  }
  if (record) {
    const { name, fileExtension } = getRecordFormat();
    card.append(
      createDownloadButton(`Download the ${eye} eye's record`, `${eye}-eye.${fileExtension}`, record, "primary"),
      createElement("p", { className: "note" }, `${name}, profile ${result.quality.profile}`),
    );
  }
  return card;
}
