// Requests to the service. Addresses are relative, so the page also works under a proxy's prefix.

let unanswered = 0;

class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const get = (path) => fetchJson(path, {});

/** Send a request and return its JSON. A `body` is an array of files, which goes as a form, or else JSON. */
export async function request(method, path, body) {
  const options = { method };
  if (Array.isArray(body)) {
    options.body = new FormData();
    for (const file of body) options.body.append("image", file);
  } else if (body) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  countUnanswered(+1);
  return fetchJson(path, options).finally(() => countUnanswered(-1));
}

export const classPath = (label) => `classes/${encodeURIComponent(label)}`;

async function fetchJson(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new ApiError(0, "The station does not answer.");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new ApiError(response.status, answer.detail);
  return answer;
}

function countUnanswered(step) {
  unanswered += step;
  document.body.classList.toggle("busy", unanswered > 0);
}
