// Opens a camera and encodes its frames, unscaled and unmirrored.

import { ProblemError } from "./api.js";

// An iris is small in an image of a face. At a higher resolution, too few lossless frames fit in one request.
const VIDEO_CONSTRAINTS = { width: { ideal: 2560 }, height: { ideal: 1440 }, resizeMode: "none" };
const FRAME_TIMEOUT_MS = 10_000;
const JPEG_QUALITY = 0.95;
const ERROR_CODES = {
  NotAllowedError: "camera_denied",
  SecurityError: "camera_denied",
  NotFoundError: "camera_missing",
  OverconstrainedError: "camera_missing",
};

export async function listCameras() {
  return (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
}

export class Camera {
  #video;
  #track;
  #context = new OffscreenCanvas(1, 1).getContext("2d", { alpha: false, willReadFrequently: true });

  /** Play the camera `deviceId`, or the default one, in the element `video` until `signal` aborts. */
  static async open(video, deviceId, signal) {
    const constraints = { ...VIDEO_CONSTRAINTS, ...(deviceId && { deviceId: { exact: deviceId } }) };
    const stream = await navigator.mediaDevices.getUserMedia({ video: constraints }).catch((error) => {
      throw new ProblemError({ code: ERROR_CODES[error.name] ?? "camera_failed", detail: error.message });
    });
    const [track] = stream.getVideoTracks();
    if (signal.aborted) track.stop(); // the operator stopped during the permission prompt
    signal.throwIfAborted();
    signal.addEventListener("abort", () => {
      track.stop();
      video.srcObject = null;
    });
    video.srcObject = stream;
    return new Camera(video, track);
  }

  constructor(video, track) {
    this.#video = video;
    this.#track = track;
  }

  get deviceId() {
    return this.#track.getSettings().deviceId;
  }

  /** Wait for the next frame, so that no frame is sent twice, and encode it as PNG or JPEG. */
  async captureFrame({ isLossless }, signal) {
    await this.#waitForFrame();
    signal.throwIfAborted();
    const { canvas } = this.#context;
    Object.assign(canvas, { width: this.#video.videoWidth, height: this.#video.videoHeight });
    this.#context.drawImage(this.#video, 0, 0);
    return canvas.convertToBlob(isLossless ? { type: "image/png" } : { type: "image/jpeg", quality: JPEG_QUALITY });
  }

  #waitForFrame() {
    const { promise, resolve, reject } = Promise.withResolvers();
    const rejectAsDisconnected = () => reject(new ProblemError({ code: "camera_disconnected" }));
    const timer = setTimeout(rejectAsDisconnected, this.#track.readyState === "ended" ? 0 : FRAME_TIMEOUT_MS);
    this.#track.onended = rejectAsDisconnected;
    // A paused video draws black, and `autoplay` would pause it whenever it is scrolled out of view.
    this.#video.play().then(() => this.#video.requestVideoFrameCallback(resolve), rejectAsDisconnected);
    return promise.finally(() => clearTimeout(timer));
  }
}
