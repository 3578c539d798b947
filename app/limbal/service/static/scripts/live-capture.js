// The capture loop: one frame and one request at a time, until each required eye has enough acceptable frames.

import { selectAdvice, showsSeveralPeople } from "./advice.js";
import { postFile } from "./api.js";
import { Burst } from "./burst.js";
import { getImageParameters, getRequiredEyes } from "./settings.js";

const FRAME_TIMEOUT_MS = 15_000;
const OVERLOAD_RETRY_COUNT = 3;
const OVERLOAD_RETRY_DELAY_MS = 1000;

export class LiveCapture {
  burst = new Burst();
  /** A close-up does not show its side, so the operator states it before any of its frames is kept. */
  #statedEye = null;
  #isCloseUp = false;
  #isLossless = false;
  #settingsKey = "";

  stateEye(eye) {
    this.#statedEye = eye;
  }

  /** Resolves once the burst is complete. `onFrame` receives `{irises, advice, selectedEye, isAwaitingSide}`. */
  async collectFrames(camera, onFrame, signal) {
    while (this.#listIncompleteEyes().length > 0) {
      const isLossless = this.#isLossless;
      // The eye is read before the frame is taken, so a frame from before the operator's statement never gets it.
      const [eye, parameters] = [this.#getSelectedEye(), getImageParameters()];
      const file = await camera.captureFrame({ isLossless }, signal);
      const { irises, reason } = await analyzeFrame(file, parameters, eye, signal);
      signal.throwIfAborted();
      this.#resetOnSettingsChange(parameters);
      if (isLossless && !showsSeveralPeople(irises)) this.burst.addFrame({ name: eye ?? "image", file }, irises);
      onFrame(this.#updateState(irises, reason));
    }
  }

  #listIncompleteEyes() {
    return this.burst.listIncompleteEyes(getRequiredEyes());
  }

  #getSelectedEye() {
    const requiredEyes = getRequiredEyes();
    if (requiredEyes.length === 1) return requiredEyes[0];
    return this.#listIncompleteEyes().includes(this.#statedEye) ? this.#statedEye : null;
  }

  /** The verdicts and sides of the kept frames depend on `parameters`. */
  #resetOnSettingsChange(parameters) {
    const settingsKey = JSON.stringify(parameters);
    if (settingsKey !== this.#settingsKey) this.burst = new Burst();
    this.#settingsKey = settingsKey;
  }

  #updateState(irises, reason) {
    const [incompleteEyes, selectedEye] = [this.#listIncompleteEyes(), this.#getSelectedEye()];
    // JPEG is faster and suffices for advice. Only PNG frames are kept, so no record has a lossy source.
    this.#isLossless = irises.some(({ eye, quality }) => incompleteEyes.includes(eye) && quality.acceptable);
    if (irises.length > 0) this.#isCloseUp = irises.length === 1 && irises[0].eye_source !== "position";
    const state = { irises, selectedEye, isAwaitingSide: this.#isCloseUp && !selectedEye };
    return { ...state, advice: incompleteEyes.length > 0 ? selectAdvice({ ...state, reason, incompleteEyes }) : null };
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
