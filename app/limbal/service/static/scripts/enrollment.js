// The enrollment of one person: each eye's best frame with its record or its problem, and the step into the gallery.

import { getServiceInfo, postParts } from "./api.js";
import { createCandidateCard, describeCandidates } from "./candidates.js";
import { createElement, instantiateTemplate } from "./dom.js";
import { createDownloadButton } from "./files.js";
import { describeStrayParts, findStrayParts, listFrameNotes } from "./frame-notes.js";
import { createMatchProbability, createVerdict } from "./iris-card.js";
import { describeProblem, EYE_NAMES, isRetryable } from "./messages.js";
import { createIrisCrop } from "./overlay.js";
import { getEnrollParameters, getRecordFormat, getRequiredEyes } from "./settings.js";
import { showStatus } from "./status.js";

// Problems of the pair, whose message names no eye.
const PAIR_PROBLEM_CODES = new Set(["same_eye_twice", "subjects_differ", "duplicate_subject"]);

export class Enrollment {
  static getParameters = getEnrollParameters;

  /** Whether the parts were accepted under any settings. No further part may then join them. */
  isFinal = false;
  #parts;
  #capturedAt;
  #onChange;
  #filePrefix = buildFilePrefix();
  #downloadedEyes = new Set();
  /** `{parameters, body}` of the latest response. */
  #response = null;
  #subjectForm = null;
  /** The id that the operator submitted, unless the gallery refused it. */
  #subjectId = null;
  #storeRequest = null;
  /** `{stored, candidates}`, once the gallery has stored the person or found a duplicate. */
  #galleryResult = null;

  /** `parts` is an array of `{name, file}`. `onChange` asks the owner to call `show` again. */
  constructor(parts, { capturedAt, onChange }) {
    this.#parts = parts;
    this.#capturedAt = capturedAt;
    this.#onChange = onChange;
  }

  get isStored() {
    return Boolean(this.#galleryResult?.stored);
  }

  get canSwapSides() {
    return this.#subjectId === null;
  }

  /** A sentence on what discarding this enrollment would lose, or null. */
  describeUnsavedWork() {
    if (this.#galleryResult || this.#response?.body.accepted === false) return null;
    if (getServiceInfo().gallery) return "This person has not been added to the gallery.";
    const isDownloaded = getRequiredEyes().every((eye) => this.#downloadedEyes.has(eye));
    return isDownloaded ? null : "This person's records have not all been downloaded.";
  }

  listPartNotes() {
    const { body, parameters } = this.#response;
    const strayNotes = body.problems
      .filter(({ code }) => code === "frames_differ")
      .flatMap((problem) => {
        const { strayIndices, otherIndices } = findStrayParts(problem, body.frames);
        // Between two groups of one size, neither is the likelier stray.
        const indices = strayIndices.length < otherIndices.length ? strayIndices : [...strayIndices, ...otherIndices];
        const text = `Does not match the other images of the ${problem.eye} eye.`;
        return [...new Set(indices)].map((partIndex) => ({ partIndex, text, tone: "error" }));
      });
    return [...strayNotes, ...listFrameNotes(body.frames, parameters.method)];
  }

  /** Fill `container` for the current settings. A request is sent only if they changed. */
  async show(container, signal) {
    const capturedAt = this.#capturedAt && { captured_at: this.#capturedAt };
    const parameters = { ...getEnrollParameters(), ...capturedAt, include: "image" };
    if (this.#subjectId && !this.#galleryResult) {
      showStatus("Adding to the gallery…");
      try {
        await (this.#storeRequest ??= this.#storeSubject(parameters));
      } catch (error) {
        if (!signal.aborted) this.#render(container);
        throw error;
      }
      signal.throwIfAborted();
    }
    if (JSON.stringify(parameters) !== JSON.stringify(this.#response?.parameters)) {
      showStatus("Enrolling…");
      this.#response = { parameters, body: await postParts("v1/enroll", parameters, this.#parts, { signal }) };
      this.isFinal ||= this.#response.body.accepted;
    }
    this.#render(container);
    showStatus(...this.#describeOutcome());
  }

  /** The request is never aborted: the service would store the subject anyway, and the page would not know. */
  async #storeSubject(parameters) {
    const options = { signal: new AbortController().signal };
    try {
      const body = await postParts(`v1/subjects/${this.#subjectId}`, parameters, this.#parts, options);
      const { stored, candidates } = body;
      this.#response = { parameters, body };
      if (stored || candidates.length > 0) this.#galleryResult = { stored, candidates };
      else this.#subjectId = null;
    } catch (error) {
      if (!isRetryable(error)) this.#subjectId = null;
      throw error;
    } finally {
      this.#storeRequest = null;
    }
  }

  /** `[message, tone]`. */
  #describeOutcome() {
    const { accepted, problems } = this.#response.body;
    if (this.#galleryResult && !this.isStored) {
      const names = describeCandidates(this.#galleryResult.candidates);
      return [`Not stored. This person is already in the gallery as ${names}.`, "error"];
    }
    const storedMessage = `Stored as ${this.#subjectId}.`;
    if (!accepted) {
      const prefix = this.isStored ? `${storedMessage} These settings give no record.` : "Not accepted.";
      return [`${prefix} ${this.#describeRejection(problems[0])}`, "error"];
    }
    if (this.isStored) return [storedMessage, "success"];
    if (getServiceInfo().gallery) return ["Not stored yet. The images are good: enter the subject id.", "warning"];
    return [`Accepted. Download the ${getRequiredEyes().length > 1 ? "records" : "record"} below.`, "success"];
  }

  #describeRejection(problem) {
    // A frame that the settings exclude explains a missing eye better than the problem does.
    const { frames } = this.#response.body;
    const excludedFrame = problem.code === "missing_eye" && frames.find(({ code }) => code === "invalid_parameter");
    if (excludedFrame) return describeProblem(excludedFrame);
    if (PAIR_PROBLEM_CODES.has(problem.code)) return describeProblem(problem);
    return `${EYE_NAMES[problem.eye]}: ${problem.advice[0]?.message ?? this.#describeEyeProblem(problem)}`;
  }

  #describeEyeProblem(problem) {
    // A camera's frames have no file names.
    if (problem.code !== "frames_differ" || !this.#parts[0].file.name) return describeProblem(problem);
    return describeStrayParts(findStrayParts(problem, this.#response.body.frames), this.#parts);
  }

  #render(container) {
    const cards = getRequiredEyes().map((eye) => this.#createEyeCard(eye));
    if (this.#galleryResult && !this.isStored) {
      cards.unshift(createCandidateCard("Already in the gallery", this.#galleryResult.candidates));
    } else if (getServiceInfo().gallery && !this.isStored && this.#response.body.accepted) {
      cards.unshift((this.#subjectForm ??= this.#createSubjectForm()));
    }
    container.replaceChildren(...cards);
    if (!document.activeElement.closest("#settings")) {
      container.querySelector("input, button")?.focus({ preventScroll: true });
    }
    container.scrollIntoView({ block: "nearest" });
  }

  #createSubjectForm() {
    const { form, subjectId } = instantiateTemplate("subject-form", new DocumentFragment());
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#subjectId = subjectId.value.trim();
      this.#onChange();
    };
    return form;
  }

  #createEyeCard(eye) {
    const { problems, [eye]: enrolledEye } = this.#response.body;
    const { result, record } = enrolledEye ?? {};
    const card = createElement("article", { className: "card" }, createElement("h2", {}, EYE_NAMES[eye]));
    if (result) {
      const crop = createIrisCrop(result, `The best frame of the ${eye} eye`);
      card.append(crop, createVerdict(result.quality), createMatchProbability(result.quality));
    }
    for (const problem of problems.filter((problem) => problem.eye === eye && problem.code !== "duplicate_subject")) {
      card.append(createElement("p", { className: "error" }, this.#describeEyeProblem(problem)));
    }
    // With a gallery, a record is offered only after the check for duplicates.
    if (record && (this.isStored || !getServiceInfo().gallery)) {
      const { name, fileExtension } = getRecordFormat();
      const fileName = `${this.#subjectId ?? this.#filePrefix}-${eye}-eye.${fileExtension}`;
      const button = createDownloadButton(`Download the ${eye} eye's record`, fileName, record, "primary");
      button.addEventListener("click", () => this.#downloadedEyes.add(eye));
      const note = `${fileName}: ${name}, profile ${result.quality.profile}`;
      card.append(button, createElement("p", { className: "note" }, note));
    }
    return card;
  }
}

/** The UTC time, which sorts the files, and random digits, which separate stations: 20270110T093000Z-4f2a. */
function buildFilePrefix() {
  const time = new Date().toISOString().replaceAll(/[-:]|\.\d+/g, "");
  return `${time}-${crypto.getRandomValues(new Uint8Array(2)).toHex()}`;
}
