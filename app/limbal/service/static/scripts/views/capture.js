// The live capture view. Its states are idle, live and finished; the camera is on only while it is live.

import { HOLD_STILL_ADVICE } from "../advice.js";
import { ProblemError } from "../api.js";
import { FRAMES_PER_EYE } from "../burst.js";
import { Camera, listCameras } from "../camera.js";
import { getElement } from "../dom.js";
import { enrollParts } from "../enrollment.js";
import { LiveCapture } from "../live-capture.js";
import { addIrisNames } from "../messages.js";
import { createOutlines } from "../overlay.js";
import { getEnrollParameters, getRequiredEyes } from "../settings.js";
import { showStatus } from "../status.js";
import { runTask } from "../tasks.js";

const MIN_ADVICE_DURATION_MS = 900; // long enough to read
const TOGGLE_LABELS = { idle: "Start the camera", live: "Stop the camera", finished: "New capture" };

const video = document.querySelector("video");
const cameraSelect = getElement("camera");
const eyeTiles = document.querySelectorAll(".eye-progress");

let liveCapture = null;
/** `{parts, capturedAt}`. It is kept so that a change of the settings needs no new capture. */
let finishedCapture = null;
let adviceTime = -Infinity;

export function refreshView() {
  if (liveCapture) return; // the loop reads the settings for each frame
  renderState();
  runTask(async (signal) => {
    if (finishedCapture) {
      const { parts, capturedAt } = finishedCapture;
      await enrollParts(parts, { captured_at: capturedAt }, getElement("capture-results"), signal);
    } else {
      checkSecureContext();
      showStatus("Start the camera. Enrollment is automatic.");
    }
  });
}

function checkSecureContext() {
  if (!isSecureContext) throw new ProblemError({ code: "insecure_page" });
}

function startCapture() {
  finishedCapture = null;
  runTask(async (signal) => {
    renderState();
    checkSecureContext();
    getEnrollParameters(); // report invalid settings before the capture
    const controller = new AbortController();
    const cameraSignal = AbortSignal.any([signal, controller.signal]);
    cameraSignal.addEventListener("abort", () => {
      liveCapture = null;
      renderState();
    });
    try {
      finishedCapture = await captureBurst(cameraSignal);
    } finally {
      controller.abort();
    }
    refreshView();
  });
}

async function captureBurst(signal) {
  const capture = (liveCapture = new LiveCapture());
  renderState();
  showStatus("Starting the camera. Allow it if the browser asks.");
  const camera = await Camera.open(video, cameraSelect.value, signal).catch((error) => {
    cameraSelect.replaceChildren(); // the selected camera may be gone, so the next attempt takes the default one
    throw error;
  });
  const cameras = await listCameras();
  cameraSelect.replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
  cameraSelect.value = camera.deviceId;
  getElement("camera-label").hidden = cameras.length < 2;
  await capture.collectFrames(camera, renderFrame, signal);
  return { parts: capture.burst.selectParts(), capturedAt: new Date().toISOString() };
}

function stopCapture() {
  liveCapture = null;
  refreshView();
}

function renderState() {
  const state = liveCapture ? "live" : finishedCapture ? "finished" : "idle";
  getElement("camera-toggle").textContent = TOGGLE_LABELS[state];
  getElement("camera-toggle").classList.toggle("primary", state === "idle");
  getElement("capture-sample").hidden = state !== "idle";
  getElement("mirror-label").hidden = state !== "live";
  getElement("live").hidden = state === "finished";
  getElement("preview-placeholder").hidden = false;
  getElement("preview-frame").hidden = true;
  getElement("capture-results").replaceChildren();
  renderFrame({ irises: [] });
}

function renderFrame({ irises, advice, selectedEye, isAwaitingSide }) {
  getElement("preview-overlay").replaceChildren(irises.length > 0 ? createOutlines(addIrisNames(irises)) : "");
  for (const tile of eyeTiles) {
    const { eye } = tile.dataset;
    const frameCount = liveCapture?.burst.countFrames(eye) ?? 0;
    tile.hidden = !getRequiredEyes().includes(eye);
    tile.classList.toggle("selected", eye === selectedEye);
    tile.querySelector("progress").value = frameCount / FRAMES_PER_EYE;
    tile.querySelector("button").hidden = !isAwaitingSide || frameCount === FRAMES_PER_EYE;
  }
  if (advice && performance.now() - adviceTime >= MIN_ADVICE_DURATION_MS) {
    if (advice !== getElement("status").textContent) adviceTime = performance.now();
    showStatus(advice, advice === HOLD_STILL_ADVICE ? "success" : "warning");
  }
}

video.onresize = () => {
  if (!video.videoWidth) return;
  getElement("preview-frame").style.setProperty("--aspect-ratio", video.videoWidth / video.videoHeight);
  getElement("preview-frame").hidden = false;
  getElement("preview-placeholder").hidden = true;
};
getElement("camera-toggle").onclick = () => (liveCapture ? stopCapture() : startCapture());
cameraSelect.onchange = () => liveCapture && startCapture();
for (const tile of eyeTiles) {
  tile.querySelector("button").onclick = () => {
    liveCapture.stateEye(tile.dataset.eye);
    getElement("camera-toggle").focus({ preventScroll: true }); // this button is about to be hidden
  };
}
// A hidden page gets no video frames, and nobody is watching its camera.
document.addEventListener("visibilitychange", () => document.hidden && liveCapture && stopCapture());
