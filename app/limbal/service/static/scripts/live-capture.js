// The capture of one person: one frame and one request at a time, until each required eye has enough acceptable frames.

import { selectAdvice, showsSeveralPeople } from "./advice.js";
import { postFile } from "./api.js";
import { Burst } from "./burst.js";
import { IrisSizeMonitor } from "./iris-size.js";
import { EYES } from "./messages.js";
import { getImageParameters, getRequiredEyes } from "./settings.js";

const FRAME_TIMEOUT_MS = 15_000;
const OVERLOAD_RETRY_COUNT = 3;
const OVERLOAD_RETRY_DELAY_MS = 1000;
const DEPARTURE_DURATION_MS = 2000;
// When kept frames expire. A single-eye scanner shows an empty view while it is moved to the other eye.
const TWO_EYE_LIMITS = { maxAbsenceMs: DEPARTURE_DURATION_MS, maxAgeMs: 30_000 };
const CLOSE_UP_LIMITS = { maxAbsenceMs: 10_000, maxAgeMs: 60_000 };
// Reasons for a frame without an iris that show that somebody is in front of the camera.
const PRESENCE_REASONS = new Set(["eye_closed", "several_people"]);

export class LiveCapture {
  burst = new Burst();
  /** No frame is kept while the previous person may still be in view. */
  isAwaitingDeparture;
  /** A close-up does not show its side, so the operator states it before any of its frames is kept. */
  statedEye = null;
  isCloseUp = false;
  /** Why frames were last discarded without the operator's request. */
  notice = "";
  #isLossless = false;
  #imageSettingsKey = JSON.stringify(getImageParameters());
  /** Incremented to ignore the frame in flight, which predates a statement or a setting. */
  #revision = 0;
  #absenceStartTime = null;
  #sizeMonitor = new IrisSizeMonitor();

  constructor({ isAwaitingDeparture = false } = {}) {
    this.isAwaitingDeparture = isAwaitingDeparture;
  }

  get expiryLimits() {
    return this.statedEye || this.burst.hasCloseUps ? CLOSE_UP_LIMITS : TWO_EYE_LIMITS;
  }

  /** Start the frames of `eye` anew. Those of an earlier statement that is still incomplete are discarded. */
  stateEye(eye) {
    if (eye === this.statedEye) return;
    this.burst.discardFrames([eye, this.statedEye ?? eye]);
    this.#setStatedEye(eye);
    this.isAwaitingDeparture = false;
    this.notice = "";
  }

  /** An incomplete statement is withdrawn, as the operator may have made it for either eye. */
  swapSides() {
    this.burst.swapSides();
    this.#setStatedEye(null);
  }

  /** The verdicts and sides of the kept frames depend on the image parameters. */
  applySettings() {
    const settingsKey = JSON.stringify(getImageParameters());
    if (settingsKey !== this.#imageSettingsKey) this.#discardFrames(EYES, "a setting changed");
    this.#imageSettingsKey = settingsKey;
    this.#setStatedEye(null);
    this.#sizeMonitor.reset();
  }

  /** The time for which the camera is off counts as an empty view. */
  pause() {
    this.#absenceStartTime ??= Date.now();
    this.statedEye = null;
    this.#sizeMonitor.reset();
  }

  expireFrames() {
    const { maxAbsenceMs, maxAgeMs } = this.expiryLimits;
    if (this.#getAbsenceMs() >= maxAbsenceMs) {
      this.#discardFrames(EYES, `no eye was seen for ${maxAbsenceMs / 1000} seconds`);
      this.#setStatedEye(null);
    }
    this.#discardFrames(this.burst.listExpiredEyes(maxAgeMs), `they were older than ${maxAgeMs / 1000} seconds`);
  }

  /** Resolves once the burst is complete. `onFrame` receives `{file, irises, advice, isUndersized}`. */
  async collectFrames(camera, onFrame, signal) {
    this.expireFrames();
    this.applySettings();
    this.#absenceStartTime = null;
    while (this.#listIncompleteEyes().length > 0) {
      const [revision, eye, isLossless] = [this.#revision, this.statedEye, this.#isLossless];
      const file = await camera.captureFrame({ isLossless }, signal);
      const { irises, reason } = await analyzeFrame(file, getImageParameters(), eye, signal);
      signal.throwIfAborted();
      if (revision !== this.#revision) continue;
      this.#trackPresence(irises, reason);
      if (isLossless && !this.isAwaitingDeparture && !showsSeveralPeople(irises)) {
        const requiredIrises = irises.filter((iris) => getRequiredEyes().includes(iris.eye));
        this.burst.addFrame({ name: eye ?? "image", file }, requiredIrises);
      }
      onFrame({ file, irises, ...this.#updateState(irises, reason) });
    }
  }

  #setStatedEye(eye) {
    if (eye) this.#absenceStartTime = null;
    this.statedEye = eye;
    this.#revision++;
  }

  #getAbsenceMs() {
    return this.#absenceStartTime === null ? 0 : Date.now() - this.#absenceStartTime;
  }

  #listIncompleteEyes() {
    return this.burst.listIncompleteEyes(getRequiredEyes());
  }

  #discardFrames(eyes, cause) {
    const keptEyes = eyes.filter((eye) => this.burst.countFrames(eye) > 0);
    if (keptEyes.length > 0) this.notice = `The frames of the ${keptEyes.join(" and ")} eye were discarded: ${cause}.`;
    this.burst.discardFrames(eyes);
  }

  #trackPresence(irises, reason) {
    const isEmptyView = irises.length === 0 && !PRESENCE_REASONS.has(reason);
    this.#absenceStartTime = isEmptyView ? (this.#absenceStartTime ?? Date.now()) : null;
    if (this.#getAbsenceMs() >= DEPARTURE_DURATION_MS) {
      this.isAwaitingDeparture = false;
      if (reason !== "too_small") this.#sizeMonitor.reset();
    }
    this.expireFrames();
  }

  #updateState(irises, reason) {
    const incompleteEyes = this.#listIncompleteEyes();
    // A statement ends with its eye, so that it never applies to the eye that the scanner is moved to.
    if (!incompleteEyes.includes(this.statedEye)) this.statedEye = null;
    const { statedEye, isAwaitingDeparture } = this;
    // JPEG is faster and suffices for advice. Only PNG frames are kept, so no record has a lossy source.
    this.#isLossless =
      !isAwaitingDeparture && irises.some(({ eye, quality }) => incompleteEyes.includes(eye) && quality.acceptable);
    if (irises.length > 0) this.isCloseUp = irises.length === 1 && irises[0].eye_source !== "position";
    if (incompleteEyes.length === 0) return {};
    if (!isAwaitingDeparture) this.#sizeMonitor.addFrame(irises, reason);
    const shortfall = this.#sizeMonitor.describeShortfall();
    if (shortfall) return { advice: shortfall, isUndersized: true };
    const isAwaitingSide = this.isCloseUp && !statedEye;
    return { advice: selectAdvice({ irises, reason, incompleteEyes, statedEye, isAwaitingSide, isAwaitingDeparture }) };
  }
}

/** With `eye`, the service returns that iris alone, and labels a lone iris only if the frame is a close-up. */
async function analyzeFrame(file, parameters, eye, signal, retryCount = OVERLOAD_RETRY_COUNT) {
  const options = { signal, timeoutMs: FRAME_TIMEOUT_MS };
  try {
    if (eye) return { irises: [await postFile("v1/segment", { ...parameters, eye }, file, options)] };
    return await postFile("v1/irises", parameters, file, options);
  } catch (error) {
    if (error.code === "no_iris") return { irises: [], reason: error.reason };
    if (/one person/.test(error.detail)) return { irises: [], reason: "several_people" };
    if (error.code !== "overloaded" || retryCount === 0) throw error;
  }
  await new Promise((resolve) => setTimeout(resolve, OVERLOAD_RETRY_DELAY_MS));
  return analyzeFrame(file, parameters, eye, signal, retryCount - 1);
}
