// The operator's wording of errors and verdicts. The service's own details address programmers.

export const EYES = ["right", "left"]; // as the operator sees them in an image, from left to right
export const EYE_NAMES = { right: "Right eye", left: "Left eye" };

// Errors that the same request may not repeat.
const TRANSIENT_MESSAGES = {
  unreachable: "The service cannot be reached. Check the network connection.",
  service_down: "The gateway cannot reach the service. Wait a moment, or tell the person who runs it.",
  gateway_denied: "A gateway or proxy refused the request. Sign in again, or ask its administrator for access.",
  gateway_redirect: "A gateway redirected the request, probably to a sign-in page. Sign in again in another tab.",
  foreign_response: "A gateway or proxy answered in place of the service. Tell the person who runs the service.",
  gallery_unavailable: "The service cannot reach its gallery. Wait a moment, or tell the person who runs it.",
  worker_crashed: "The service failed while it processed an image.",
  timeout: "The service did not answer in time.",
  upload_timeout: "Sending the image took too long. Check the network connection.",
  deadline_exceeded: "The service took too long over this image.",
  overloaded: "The service is busy or restarting. Wait a moment.",
  camera_denied: "The camera is blocked. Allow it for this page in the browser's site settings.",
  camera_missing: "No camera was found. Connect one, or enroll from files.",
  camera_failed: "The camera could not be started. Close any other program that uses it.",
  camera_disconnected: "The camera stopped sending images. Check its cable.",
};
const PERMANENT_MESSAGES = {
  key_required: "This service needs an API key.",
  key_rejected: "This key was not accepted.",
  insecure_page: "Browsers allow a camera only on a secure page. Open this page with https://, or enroll from files.",
  agencies_missing: "Enter both agencies in the settings. This record standard needs them.",
  file_unavailable: "This file cannot be opened. It may be a folder, or it was moved or changed. Choose it again.",
  unsupported_format: "This file is not an image or an iris record that the service can read.",
  unreadable_image: "This file is empty, damaged or incomplete. Save or capture it again.",
  too_large: "This is more than the service accepts at once. Use smaller or fewer images.",
  bad_request: "The service could not read what was sent. Choose the file again.",
  invalid_parameter: "This image cannot be used with these settings.",
  no_iris: "No eye was found in this image.",
  quality_too_low: "The image is not good enough for this quality profile.",
  missing_eye: "No usable image shows this eye.",
  same_eye_twice: "Left and right show the same eye. Capture both again.",
  frames_differ: "The images of this eye do not all show the same iris. Use images of one person only.",
  subjects_differ: "The left and the right eye may not be one person's. Capture both again, in one image.",
  record_degraded: "The record no longer matches the image that it was made from. Capture again.",
  duplicate_subject: "This person is already in the gallery.",
  subject_exists: "This subject id is already in use. Check it, or enter another.",
  forbidden: "The service does not accept requests from this page's address. Tell the person who runs it.",
  gallery_disabled: "This service has no gallery, so it cannot identify anybody.",
};
const NO_IRIS_MESSAGES = {
  eye_closed: "The eye is closed in this image.",
  too_small: "The eye is too small in this image. Capture it from closer.",
  chosen_eye_absent: "This image does not show the chosen eye.",
};
const CLOSE_UP_METHOD_MESSAGE =
  "The unsupervised method found no iris. It takes only a close-up of one eye: for a face, use another method.";
// One code has several causes, which only the problem's detail distinguishes.
const INVALID_PARAMETER_MESSAGES = [
  [/lossless source/, "MOSIP registration needs the camera's original image, such as PNG, BMP or TIFF, and no JPEG."],
  [/is masked/, "MOSIP registration needs the camera's original image, and this one is masked."],
  [/which eye this is/, "Choose which eye each close-up shows."],
  [/one person/, "This image shows more than one person. Crop it to one."],
  [/holds no (left|right) eye/, "This record does not hold the chosen eye."],
  [/several images/, "This record holds several images of one eye. Use a file that holds one."],
  [/_agency/, "Check the agencies in the settings: use plain letters and digits, without accents."],
];
const UNEXPECTED_MESSAGE = "Something went wrong. If it happens again, tell the person who runs this service.";

/** `problem` is a problem document, a frame's or an enrollment's problem, or any thrown error. */
export function describeProblem({ code, reason, detail, method }) {
  if (code === "no_iris" && method === "unsupervised" && reason !== "eye_closed") return CLOSE_UP_METHOD_MESSAGE;
  const causeMessage =
    code === "invalid_parameter"
      ? INVALID_PARAMETER_MESSAGES.find(([pattern]) => pattern.test(detail))?.[1]
      : NO_IRIS_MESSAGES[reason];
  return causeMessage ?? PERMANENT_MESSAGES[code] ?? TRANSIENT_MESSAGES[code] ?? UNEXPECTED_MESSAGE;
}

export const isRetryable = ({ code }) => !Object.hasOwn(PERMANENT_MESSAGES, code);

export const describeQuality = ({ acceptable, score }) =>
  `${acceptable ? "Acceptable" : "Not acceptable"}, score ${score} of 100`;

/** Copies of `irises`, each with a distinct `name`. A close-up has no side. */
export function addIrisNames(irises) {
  return irises.map((iris, index) => {
    const name = EYE_NAMES[iris.eye] ?? "Iris";
    const isShared = irises.some((other) => other !== iris && other.eye === iris.eye);
    return { ...iris, name: isShared ? `${name} (${index + 1})` : name };
  });
}
