// Requests to the station. Addresses are relative, so the page also works under a proxy's prefix.

import { sentence } from "./format.js";

const TIMEOUT_MS = 10_000;
const UPLOAD_TIMEOUT_MS = 300_000;
const UNREACHABLE = [0, 502, 503, 504];

// The station words these for programmers. The rest name a cause that the user can mend.
const MESSAGES = {
  0: "The station did not answer. Check the connection, and try again.",
  401: "Sign in again, and then try again.",
  408: "The upload was too slow. Try again with fewer images.",
  413: "That file is too large: the limit is 32 MB.",
  422: "The station cannot take that value. Check it, and try again.",
  502: "The station did not answer. Check that it is running, and try again.",
  503: "The station is busy. Try again in a moment.",
  504: "The station did not answer in time. Try again.",
};

export class ApiError extends Error {
  constructor(status, { detail = `the station gave the error ${status}`, choice } = {}) {
    super(MESSAGES[status] ?? sentence(detail));
    Object.assign(this, { status, choice, isUnreachable: UNREACHABLE.includes(status) });
  }
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** An address with a query. An array repeats its name, and null leaves it out. */
export function address(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  return pairs.length ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(pairs)}` : path;
}

/** Send a request with a body of `json` or of `files`, and return the answer as `read` takes it. */
export async function request(method, path, { json, files, headers, timeout, read = readJson } = {}) {
  const signal = AbortSignal.timeout(timeout ?? (files ? UPLOAD_TIMEOUT_MS : TIMEOUT_MS));
  const options = { method, signal, headers: { ...headers } };
  if (files) {
    options.body = new FormData();
    for (const file of files) options.body.append("image", file, file.path ?? file.name);
  } else if (json) {
    options.body = JSON.stringify(json);
    options.headers["Content-Type"] = "application/json";
  }
  let response;
  try {
    response = await fetch(path, options);
    if (response.ok) return await read(response);
  } catch {
    throw new ApiError(0);
  }
  throw new ApiError(response.status, await response.json().catch(() => undefined));
}

export const get = (path, options) => request("GET", path, options);

/** Call `send` up to three times while it does not get through. It must be harmless to repeat. */
export async function retrying(send, attempts = 3) {
  try {
    return await send();
  } catch (error) {
    if (!error.isUnreachable || attempts === 1) throw error;
    await pause(700);
    return retrying(send, attempts - 1);
  }
}

const readJson = (response) => (response.status === 204 ? null : response.json());
