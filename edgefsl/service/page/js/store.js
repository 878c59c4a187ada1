// The page's one copy of the station's state. Views draw from it, and keep nothing of the station's.

import { get, pause } from "./api.js";
import { redraw } from "./dom.js";

const POLL_MS = 400;
const RETRY_MS = 1000;
export const QUERY_TIMEOUT_MS = 30_000;
export const STALE_MS = 4000; // what is older than this is not shown as current

export const store = {
  status: null, // GET /status
  examples: new Map(), // by class, as of the same version as `status`
  heardAt: -Infinity,
  needsToken: false,
};

const queries = new Map();
const places = new Map(); // of examples, by id
let asked = 0;
let newestAnswered = 0;

export const isOnline = () => performance.now() - store.heardAt < STALE_MS;
export const labels = () => store.status.classes.map(({ label }) => label);
export const examplesOf = (label) => store.examples.get(label) ?? [];

/** The time that an answer is taken to date from. One that took long may have been held up on its way back. */
export const dateOfAnswer = (askedAt) =>
  performance.now() - askedAt < STALE_MS ? performance.now() : askedAt;

/** The station's clock, which may differ from this device's. */
export const stationTime = () => Date.parse(store.status.time) + performance.now() - store.heardAt;

/** Load the state, and say whether that worked. An answer that a newer one has overtaken is dropped. */
export async function refresh() {
  const [turn, askedAt] = [++asked, performance.now()];
  try {
    const status = await get("status");
    const heardAt = dateOfAnswer(askedAt);
    const classes = status.version === store.status?.version ? null : await get("classes");
    if (turn < newestAnswered) return true;
    newestAnswered = turn;
    if (classes)
      store.examples = new Map(classes.map(({ label, examples }) => [label, inOrderSeen(examples)]));
    Object.assign(store, { status, heardAt, needsToken: false });
    return true;
  } catch (error) {
    if (error.status === 401) store.needsToken = true;
    return false;
  } finally {
    redraw();
  }
}

/** New examples come last, where their pending thumbnails were. */
function inOrderSeen(examples) {
  for (const { id } of examples) if (!places.has(id)) places.set(id, places.size);
  return examples.toSorted((first, second) => places.get(first.id) - places.get(second.id));
}

/** Keep the state fresh. Polling also shows when the station hangs, which a silent event stream does not. */
export async function follow() {
  setInterval(redraw, RETRY_MS); // state ages even when no answer comes
  for (;;) {
    if (!document.hidden) await refresh();
    await pause(POLL_MS);
  }
}

/**
 * More of the station's state, which a view asks for as it draws. It is loaded again whenever `inputs` or
 * the path differ, and after a failure. Meanwhile `data` is the last answer, and `isCurrent` is false;
 * `latest` is that answer too, unless it was for another path or could not be renewed.
 */
export function query(name, path, inputs, load = (path) => get(path, { timeout: QUERY_TIMEOUT_MS })) {
  if (!queries.has(name)) queries.set(name, { retryAt: 0 });
  const entry = queries.get(name);
  const wanted = JSON.stringify([path, inputs]);
  if (entry.loaded !== wanted && !entry.isLoading && performance.now() >= entry.retryAt) {
    entry.isLoading = true;
    load(path)
      .then((data) => Object.assign(entry, { data, path, inputs, loaded: wanted, error: null }))
      .catch((error) => Object.assign(entry, { error, retryAt: performance.now() + RETRY_MS }))
      .finally(() => {
        entry.isLoading = false;
        redraw();
      });
  }
  const isCurrent = entry.loaded === wanted;
  const error = isCurrent ? null : entry.error;
  const latest = entry.path === path && !error ? entry.data : null;
  return { data: entry.data, latest, error, inputs: entry.inputs, isCurrent };
}
