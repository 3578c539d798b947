// Selects the one instruction that helps a live capture most.

import { EYE_NAMES } from "./messages.js";

export const HOLD_STILL_ADVICE = "Good. Hold still.";
const NO_IRIS_ADVICE = {
  eye_closed: "Open the eyes.",
  too_small: "Move closer to the camera.",
  several_people: "Only one person may be in view.",
};

export const showsSeveralPeople = (irises) => irises.length > 2;

/**
 * `irises` and `reason` (of `no_iris`) describe the latest frame. `incompleteEyes` still need frames.
 * `statedEye` is the eye that the operator said a close-up shows, or null; `isAwaitingSide` while that is needed.
 */
export function selectAdvice({ irises, reason, incompleteEyes, statedEye, isAwaitingSide, isAwaitingDeparture }) {
  if (isAwaitingDeparture) return "Waiting for the previous person to leave the camera's view.";
  const [nextEye] = incompleteEyes;
  // These faults leave an iris without a side, so they come before the advice on sides.
  const sideAdvice = irises
    .filter(({ eye }) => !eye)
    .flatMap(({ quality }) => quality.advice)
    .find(({ code }) => code === "rotate_camera" || code === "move_closer");
  if (sideAdvice && !showsSeveralPeople(irises)) return sideAdvice.message;
  if (isAwaitingSide) {
    return incompleteEyes.length === 1
      ? `Move the camera to the ${nextEye} eye, then press “Capture ${nextEye} eye”.`
      : "Choose below which eye this is, or show both eyes.";
  }
  if (irises.length === 0) {
    return NO_IRIS_ADVICE[reason] ?? `Bring ${statedEye ? `the ${statedEye} eye` : "the eyes"} into view.`;
  }
  if (showsSeveralPeople(irises)) return NO_IRIS_ADVICE.several_people;
  if (!irises.some(({ eye }) => eye)) return "Hold the head upright, with both eyes in view.";
  const requiredIrises = irises.filter(({ eye }) => incompleteEyes.includes(eye));
  if (requiredIrises.length === 0) return `Open the ${nextEye} eye and bring it into view.`;
  const [worstIris, otherIris] = requiredIrises
    .filter(({ quality }) => !quality.acceptable)
    .toSorted((first, second) => first.quality.score - second.quality.score);
  if (!worstIris) return HOLD_STILL_ADVICE;
  // The service lists the most useful advice first.
  const [{ message }] = worstIris.quality.advice;
  return irises.length > 1 && !otherIris ? `${EYE_NAMES[worstIris.eye]}: ${message}` : message;
}
