// Detects a camera that stays short of the required iris size, as an ordinary webcam does.

import { getServiceInfo } from "./api.js";
import { getImageParameters } from "./settings.js";

const MIN_SHORTFALL_DURATION_MS = 3000;

const isUndersized = ({ quality }) => quality.measures.iris_radius.passed === false;

export class IrisSizeMonitor {
  #startTime = null;
  /** The `iris_radius` measure of the largest iris since `#startTime`; null if none was large enough to segment. */
  #largestMeasure = null;

  /** `reason` is that of `no_iris`. A frame without an iris, such as a blink, does not end a shortfall. */
  addFrame(irises, reason) {
    if (!irises.every(isUndersized)) return this.reset();
    if (irises.length > 0 || reason === "too_small") this.#startTime ??= Date.now();
    for (const { iris_radius } of irises.map(({ quality }) => quality.measures)) {
      if (iris_radius.value > (this.#largestMeasure?.value ?? 0)) this.#largestMeasure = iris_radius;
    }
  }

  reset() {
    this.#startTime = this.#largestMeasure = null;
  }

  /** Null until the shortfall has lasted MIN_SHORTFALL_DURATION_MS. */
  describeShortfall() {
    if (this.#startTime === null || Date.now() - this.#startTime < MIN_SHORTFALL_DURATION_MS) return null;
    if (!this.#largestMeasure) return describeUnmeasuredShortfall();
    const { value, minimum } = this.#largestMeasure;
    const [diameter, minDiameter] = [Math.floor(2 * value), Math.ceil(2 * minimum)];
    const factor = Math.ceil((10 * minDiameter) / diameter) / 10;
    return `The iris is ${diameter} pixels across and needs ${minDiameter}: ${factor} times as large.`;
  }
}

/** Without a result, only the limit of the service's default profile is known. */
function describeUnmeasuredShortfall() {
  const { quality_profile, quality_thresholds } = getServiceInfo();
  const minDiameter = quality_profile === getImageParameters().profile && Math.ceil(2 * quality_thresholds.iris_radius);
  return `The iris is only a few pixels across and needs ${minDiameter || "many times as many"}.`;
}
