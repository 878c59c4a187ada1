// Changing the classifier, and taking changes back.

import { get, request } from "./api.js";
import { byId } from "./dom.js";
import { refresh } from "./state.js";
import { toast } from "./toast.js";

const history = [];

/** Record an action of the user's, which `revert` takes back. */
async function remember(description, revert) {
  history.push({ description, revert });
  byId("undo").disabled = false;
  toast(description);
  await refresh();
}

/** Record the service's answers to one action's changes of examples. `afterUndo` runs once it is undone. */
export function rememberChanges(description, answers, afterUndo) {
  return remember(description, async () => {
    for (const { change } of answers.toReversed()) await request("POST", `changes/${change}/undo`);
    await afterUndo?.();
  });
}

/** Send one request that changes examples. */
export async function changeExamples(description, method, path, body, afterUndo) {
  await rememberChanges(description, [await request(method, path, body)], afterUndo);
}

export async function changeSettings(description, settings) {
  const saved = await get("settings"); // the page's own copy may not have caught up with the last change
  const before = Object.fromEntries(Object.keys(settings).map((name) => [name, saved[name]]));
  await request("PATCH", "settings", settings);
  await remember(description, () => request("PATCH", "settings", before));
}

export async function undo() {
  const last = history.pop();
  if (!last) return;
  byId("undo").disabled = !history.length;
  await last.revert();
  toast(`Undone: ${last.description}`);
  await refresh();
}
