// The HTTP client. It does not use the DOM, and its URLs are relative, so they work under any path prefix.

const GET_TIMEOUT_MS = 10_000;
const RESPONSE_MARGIN_SECONDS = 5;
const MULTIPART_HEADER_BYTES = 256;
// The code of a response that is not the service's own, by its status. That of a redirect is 0.
const GATEWAY_CODES = {
  0: "gateway_redirect",
  401: "unauthorized",
  403: "gateway_denied",
  407: "gateway_denied",
  408: "upload_timeout",
  413: "too_large",
  429: "overloaded",
  451: "gateway_denied",
  502: "service_down",
  503: "service_down",
  504: "timeout",
};

let apiKey = "";
let serviceInfo = null;

/** A failure with a stable `code`: that of a problem document, or one that the page defines in messages.js. */
export class ProblemError extends Error {
  constructor({ code, detail = "", reason }) {
    super(detail);
    Object.assign(this, { code, detail, reason });
  }
}

export function setApiKey(key) {
  apiKey = key.trim();
}

export const hasApiKey = () => apiKey !== "";

/** The document of /v1/info. Valid after `loadServiceInfo`. */
export const getServiceInfo = () => serviceInfo;

export async function loadServiceInfo(signal) {
  serviceInfo ??= await sendRequest("v1/info", { signal });
}

export const buildUrl = (path, parameters = {}) =>
  new URL(`${path}?${new URLSearchParams(parameters)}`.replace(/\?$/, ""), location.href).href;

export const fetchBlob = (path, signal) => sendRequest(path, { signal, readBody: (response) => response.blob() });

/** Whether one request can hold all of `files`. */
export function fitsInRequest(files) {
  const { max_request_bytes, max_batch_images } = serviceInfo.limits;
  const byteCount = files.reduce((sum, file) => sum + file.size + MULTIPART_HEADER_BYTES, 0);
  return files.length <= max_batch_images && byteCount <= max_request_bytes;
}

export async function postFile(path, parameters, file, options) {
  if (file.size > serviceInfo.limits.max_request_bytes) throw new ProblemError({ code: "too_large" });
  return postBody(path, parameters, await readFile(file), options);
}

/** `parts` is an array of `{name, file}`. File names are not sent. */
export async function postParts(path, parameters, parts, options) {
  if (!fitsInRequest(parts.map(({ file }) => file))) throw new ProblemError({ code: "too_large" });
  const form = new FormData();
  for (const { name, file } of parts) form.append(name, await readFile(file), name);
  return postBody(path, parameters, form, options);
}

/** Copy `file` to memory: `fetch` reports a directory or a deleted file as a network failure. */
async function readFile(file) {
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch (error) {
    throw new ProblemError({ code: "file_unavailable", detail: error.message });
  }
}

function postBody(path, parameters, body, options) {
  const { upload_timeout_seconds, deadline_seconds } = serviceInfo.limits;
  const timeoutMs = Math.ceil(1000 * (upload_timeout_seconds + deadline_seconds + RESPONSE_MARGIN_SECONDS));
  return sendRequest(buildUrl(path, parameters), { method: "POST", body, timeoutMs, ...options });
}

async function sendRequest(url, options) {
  const { method, body, signal, timeoutMs = GET_TIMEOUT_MS, readBody = (response) => response.json() } = options;
  const headers = buildHeaders();
  const timeoutSignal = AbortSignal.timeout(timeoutMs);
  let problem;
  try {
    const response = await fetch(url, {
      method,
      body,
      headers,
      cache: "no-store",
      redirect: "manual", // following a redirect would send the upload elsewhere
      signal: AbortSignal.any([signal, timeoutSignal]),
    });
    if (response.ok) return await readBody(response);
    problem = response.headers.get("Content-Type")?.startsWith("application/problem+json")
      ? await response.json()
      : { code: GATEWAY_CODES[response.status] ?? "foreign_response", detail: `HTTP status ${response.status}.` };
  } catch (error) {
    signal.throwIfAborted();
    const code = error.name === "SyntaxError" ? "foreign_response" : "unreachable"; // the body is not JSON
    problem = { code: timeoutSignal.aborted ? "timeout" : code, detail: error.message };
  }
  throw new ProblemError(
    problem.code === "unauthorized" ? { code: apiKey ? "key_rejected" : "key_required" } : problem,
  );
}

function buildHeaders() {
  try {
    return new Headers(apiKey ? { Authorization: `Bearer ${apiKey}` } : {});
  } catch {
    throw new ProblemError({ code: "key_rejected" }); // a header cannot hold one of the key's characters
  }
}
