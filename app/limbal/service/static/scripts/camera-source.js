// A camera's controls and preview, and the outcome of its capture. The camera is on only in the state "live".

import { HOLD_STILL_ADVICE } from "./advice.js";
import { ProblemError } from "./api.js";
import { FRAMES_PER_EYE } from "./burst.js";
import { Camera, listCameras } from "./camera.js";
import { confirmDiscard } from "./confirmation.js";
import { instantiateTemplate, updateText } from "./dom.js";
import { LiveCapture } from "./live-capture.js";
import { addIrisNames } from "./messages.js";
import { createOutlines } from "./overlay.js";
import { getRequiredEyes } from "./settings.js";
import { showStatus } from "./status.js";
import { runTask } from "./tasks.js";

const MIN_ADVICE_DURATION_MS = 900; // long enough to read

export class CameraSource {
  #elements;
  #Outcome;
  #idleMessage;
  /** Null until the camera first starts. It outlasts a stop of the camera, until its frames expire. */
  #capture = null;
  #outcome = null;
  #capturedAt = null;
  #isLive = false;
  #expiryTimer = null;
  #latestFile = null;
  #shownAdvice = { text: "", time: -Infinity };

  /** `Outcome` is Enrollment or Identification. */
  constructor(container, Outcome, idleMessage) {
    this.#elements = instantiateTemplate("camera-source", container);
    this.#Outcome = Outcome;
    this.#idleMessage = idleMessage;
    this.#addListeners();
  }

  get hasUnsavedWork() {
    return Boolean(this.#describeUnsavedWork());
  }

  refresh(idleMessage = this.#idleMessage) {
    if (this.#isLive) {
      this.#capture.applySettings();
      return this.#renderControls();
    }
    this.#renderState();
    runTask(async (signal) => {
      if (!this.#outcome) {
        checkSecureContext();
        return showStatus(idleMessage);
      }
      await this.#outcome.show(this.#elements.results, signal).finally(() => this.#renderControls());
    });
  }

  #startCamera() {
    runTask(async (signal) => {
      checkSecureContext();
      this.#Outcome.getParameters(); // report invalid settings before the capture
      const controller = new AbortController();
      const cameraSignal = AbortSignal.any([signal, controller.signal]);
      cameraSignal.addEventListener("abort", () => this.#pauseCapture());
      try {
        await this.#captureBurst(cameraSignal);
        this.#capturedAt = new Date().toISOString();
        this.#createOutcome();
      } finally {
        controller.abort();
      }
      this.refresh();
    });
  }

  async #captureBurst(signal) {
    const { video, cameraSelect, cameraField } = this.#elements;
    clearTimeout(this.#expiryTimer);
    this.#capture ??= new LiveCapture();
    this.#isLive = true;
    this.#renderState();
    this.#focusPreview();
    showStatus("Starting the camera. Allow it if the browser asks.");
    const camera = await Camera.open(video, cameraSelect.value, signal).catch((error) => {
      cameraSelect.replaceChildren(); // the selected camera may be gone, so the next attempt takes the default one
      throw error;
    });
    const cameras = await listCameras();
    cameraSelect.replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
    cameraSelect.value = camera.deviceId;
    cameraField.hidden = cameras.length < 2;
    await this.#capture.collectFrames(camera, (frame) => this.#renderFrame(frame), signal);
  }

  #createOutcome() {
    const parts = this.#capture.burst.selectParts();
    this.#outcome = new this.#Outcome(parts, { capturedAt: this.#capturedAt, onChange: () => this.refresh() });
  }

  #pauseCapture() {
    const capture = this.#capture;
    this.#isLive = false;
    this.#latestFile = null;
    capture.pause();
    if (!this.#outcome) {
      this.#expiryTimer = setTimeout(() => {
        capture.expireFrames();
        this.#renderControls();
      }, capture.expiryLimits.maxAbsenceMs + 1);
    }
    this.#renderState();
  }

  #stopCamera(message) {
    this.#isLive = false;
    this.refresh(message); // its task aborts that of the camera
  }

  #describeUnsavedWork() {
    if (this.#outcome) return this.#outcome.describeUnsavedWork();
    return this.#capture?.burst.isEmpty === false ? "This person's capture is incomplete." : null;
  }

  async #startNewCapture(options) {
    if (!(await confirmDiscard(this.#describeUnsavedWork()))) return;
    this.#outcome = null;
    this.#capture = new LiveCapture(options);
    this.#renderState();
    this.#startCamera();
  }

  #swapSides() {
    this.#capture.swapSides();
    this.#focusPreview();
    if (!this.#outcome) return this.#renderControls();
    this.#createOutcome();
    this.refresh();
  }

  /** The preview ignores Enter, so a repeated key press cannot activate a control whose meaning has changed. */
  #focusPreview() {
    this.#elements.preview.focus({ preventScroll: true });
  }

  #renderState() {
    const { live, placeholder, frame, overlay, results, sizeHint } = this.#elements;
    live.hidden = this.#outcome !== null;
    placeholder.hidden = false;
    frame.hidden = sizeHint.hidden = true;
    overlay.replaceChildren();
    results.replaceChildren();
    this.#renderControls();
  }

  #renderControls() {
    const { toggle, sample, nextPerson, captureAgain, swapSides, skipWait, mirrorField, notice, tiles } =
      this.#elements;
    const [capture, outcome, isLive] = [this.#capture, this.#outcome, this.#isLive];
    const hasFrames = Boolean(capture && !capture.burst.isEmpty);
    toggle.hidden = outcome !== null;
    updateText(toggle, isLive ? "Stop the camera" : "Start the camera");
    toggle.classList.toggle("primary", !isLive);
    sample.hidden = isLive || hasFrames;
    nextPerson.hidden = !hasFrames;
    captureAgain.hidden = !outcome || outcome.isStored;
    swapSides.hidden = !capture?.burst.hasCloseUps || getRequiredEyes().length < 2 || outcome?.canSwapSides === false;
    skipWait.hidden = !isLive || !capture.isAwaitingDeparture;
    mirrorField.hidden = !isLive;
    updateText(notice, capture?.notice ?? "");
    for (const tile of tiles.children) {
      const { eye } = tile.dataset;
      const frameCount = capture?.burst.countFrames(eye) ?? 0;
      const button = tile.querySelector("button");
      tile.hidden = !getRequiredEyes().includes(eye);
      tile.classList.toggle("selected", eye === capture?.statedEye);
      tile.querySelector("progress").value = frameCount / FRAMES_PER_EYE;
      button.hidden = !isLive || !capture.isCloseUp || eye === capture.statedEye;
      button.classList.toggle("primary", frameCount < FRAMES_PER_EYE && !capture?.statedEye);
      updateText(button, `${frameCount < FRAMES_PER_EYE ? "Capture" : "Recapture"} ${eye} eye`);
    }
  }

  #renderFrame({ file, irises, advice, isUndersized }) {
    this.#latestFile = file;
    this.#elements.overlay.replaceChildren(irises.length > 0 ? createOutlines(addIrisNames(irises)) : "");
    this.#renderControls();
    if (!advice || performance.now() - this.#shownAdvice.time < MIN_ADVICE_DURATION_MS) return;
    if (advice !== this.#shownAdvice.text) this.#shownAdvice = { text: advice, time: performance.now() };
    showStatus(advice, advice === HOLD_STILL_ADVICE ? "success" : "warning");
    this.#elements.sizeHint.hidden = !isUndersized;
  }

  #addListeners() {
    const elements = this.#elements;
    const { video, frame, placeholder, sample, inspectFrame } = elements;
    video.onresize = () => {
      if (!video.videoWidth) return;
      frame.style.setProperty("--aspect-ratio", video.videoWidth / video.videoHeight);
      frame.hidden = false;
      placeholder.hidden = true;
    };
    elements.toggle.onclick = () => (this.#isLive ? this.#stopCamera() : this.#startCamera());
    elements.nextPerson.onclick = () => this.#startNewCapture({ isAwaitingDeparture: true });
    elements.captureAgain.onclick = () => this.#startNewCapture();
    elements.swapSides.onclick = () => this.#swapSides();
    elements.cameraSelect.onchange = () => this.#isLive && this.#startCamera();
    elements.skipWait.onclick = () => {
      this.#capture.isAwaitingDeparture = false;
      this.#focusPreview();
    };
    for (const tile of elements.tiles.children) {
      tile.querySelector("button").onclick = () => {
        this.#capture.stateEye(tile.dataset.eye);
        this.#renderControls();
        this.#focusPreview();
      };
    }
    sample.onclick = () => requestInspection(null);
    inspectFrame.onclick = () => requestInspection(new File([this.#latestFile], "camera-frame.jpg"));
    // A hidden page gets no video frames, and nobody is watching its camera.
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden || !this.#isLive) return;
      this.#stopCamera("The camera was stopped because the page was hidden. Start it to continue.");
    });
  }
}

function checkSecureContext() {
  if (!isSecureContext) throw new ProblemError({ code: "insecure_page" });
}

/** Open `file`, or the sample if it is null, in the Inspect view. */
function requestInspection(file) {
  document.dispatchEvent(new CustomEvent("inspectionrequest", { detail: file }));
}
