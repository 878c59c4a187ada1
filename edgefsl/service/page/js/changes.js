// Sending changes in the order in which they were made, and asking the station to undo them.

import { address, ApiError, get, pause, request, retrying } from "./api.js";
import { choose } from "./dialog.js";
import { redraw } from "./dom.js";
import { refresh, store } from "./store.js";
import { toast } from "./toast.js";

const LEARNING_TIMEOUT_MS = 60_000;
const RETRY_MS = 700;
const UNKNOWN_CHANGE = 410;

/** This tab's changes that the store does not show as saved yet. */
export const outbox = new Set();

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

/** A function that runs the tasks that it is given one after another. */
function lane() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}

// A browser has six connections to a host, so a burst of changes must not take one each.
const sending = lane();
const waiting = lane();

/**
 * Make a change, say what it did, and return the station's answer once the store shows it.
 * `options` has its `json` or `files`, an `action` that it shares with the changes that are undone with it,
 * and whatever the views need to show it as pending.
 */
export async function change(method, path, options = {}) {
  const id = newId();
  const pending = { id, action: id, ...options };
  outbox.add(pending);
  redraw();
  try {
    const answer = await send(method, path, pending);
    while (!(await refresh())) await pause(RETRY_MS); // until then, the store's Undo is an earlier change's
    toast(answer.description);
    return answer;
  } catch (error) {
    if (error.choice !== "inspect") throw error;
  } finally {
    outbox.delete(pending);
    redraw();
  }
  return change(method, address(path, { inspect: await askWhetherToInspect() }), options);
}

export const changeSettings = (json, options) => change("PATCH", "settings", { json, ...options });

/** The station queues a change under its id, so a request that is sent twice counts once. */
async function send(method, path, pending) {
  const { id, action, json, files, after } = pending;
  const headers = { "Idempotency-Key": id, "Edgefsl-Action": action, Prefer: "respond-async" };
  const submit = () => retrying(() => request(method, path, { json, files, headers }));
  if (after) await Promise.allSettled([after]);
  let lost = null;
  try {
    // Uploads are slow, and are answered only once they are saved, so no other change waits for them.
    const answer = await (pending.sent = files ? submit() : sending(submit));
    if (files) return answer;
  } catch (error) {
    if (!error.isUnreachable) throw error;
    lost = error; // perhaps only its answer was
  }
  return waiting(() => outcomeOf(id, lost));
}

/** Ask until the station says. To report a failure that was none would invite a second change. */
async function outcomeOf(id, lost) {
  for (;;) {
    try {
      return await get(`changes/${id}`, { timeout: LEARNING_TIMEOUT_MS });
    } catch (error) {
      const detail = "the station has restarted: check whether it kept that change";
      if (error.status === UNKNOWN_CHANGE) throw lost ?? new ApiError(UNKNOWN_CHANGE, { detail });
      if (!error.isUnreachable) throw error;
      if (lost)
        toast("The station does not answer. Finding out whether that was saved…", { isProblem: true });
      await pause(RETRY_MS);
    }
  }
}

let openQuestion = null; // a burst of captures asks once

function askWhetherToInspect() {
  const good = store.status.normal;
  openQuestion ??= choose(
    "Is the new class a defect?",
    `So far, parts pass if they are like ${good}, and fail otherwise. A second class can mean two things.`,
    [
      [true, `A defect: go on inspecting, with ${good} as the good parts`],
      [false, "Another kind: sort the kinds, with no pass or fail"],
    ],
  ).finally(() => (openQuestion = null));
  return openQuestion;
}

export const isUndoing = () => [...outbox].some(({ undoes }) => undoes);

/** The actions that this tab has asked to undo. One that has more to send stops. */
export const undone = new Set();

/** What Undo would take back: this tab's newest change if it is still on its way, or else the station's. */
export const undoTarget = () => (isUndoing() ? null : ([...outbox].at(-1) ?? store.status.undo));

export function undo({ action, sent }) {
  if (isUndoing()) return;
  undone.add(action);
  return change("POST", `changes/${action}/undo`, { undoes: action, after: sent });
}
