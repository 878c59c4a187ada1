// Sending changes in the order in which they were made, and asking the station to undo them.

import { address, ApiError, get, request, retrying } from "./api.js";
import { choose } from "./dialog.js";
import { redraw } from "./dom.js";
import { refresh, store } from "./store.js";
import { toast } from "./toast.js";

const LEARNING_TIMEOUT_MS = 120_000;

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
    await refresh();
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
async function send(method, path, { id, action, json, files }) {
  const headers = { "Idempotency-Key": id, "Edgefsl-Action": action, Prefer: "respond-async" };
  const submit = () => retrying(() => request(method, path, { json, files, headers }));
  if (files) return submit(); // uploads are slow, and are answered only once they are saved
  await sending(submit);
  return waiting(() => retrying(() => get(`changes/${id}`, { timeout: LEARNING_TIMEOUT_MS })));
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

/** What Undo would take back: this tab's newest change if it is still on its way, or else the station's. */
export const undoTarget = () => (isUndoing() ? null : ([...outbox].at(-1) ?? store.status.undo));

export function undo({ action }) {
  if (isUndoing()) return;
  const upload = [...outbox].find((pending) => pending.action === action && pending.files);
  if (upload) throw new ApiError(409, { detail: "the images are still being added: undo them after that" });
  return change("POST", `changes/${action}/undo`, { undoes: action });
}
