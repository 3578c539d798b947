// Detects a camera that stays short of the required iris size, as an ordinary webcam does.

const MIN_SHORTFALL_DURATION_MS = 3000;
const ISO_MIN_RADIUS = 80; // pixels; the target under a profile that sets no minimum

const isUndersized = ({ quality }) => quality.advice.some(({ code }) => code === "move_closer");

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
    if (!this.#largestMeasure) return `The iris is only a few pixels across. Aim for ${2 * ISO_MIN_RADIUS}.`;
    const { value, minimum } = this.#largestMeasure;
    const [diameter, minDiameter] = [Math.floor(2 * value), Math.ceil(2 * (minimum ?? ISO_MIN_RADIUS))];
    const factor = Math.ceil((10 * minDiameter) / diameter) / 10;
    return `The iris is ${diameter} pixels across. Aim for ${minDiameter}: ${factor} times as large.`;
  }
}
