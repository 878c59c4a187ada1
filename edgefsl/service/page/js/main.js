// The header, the choice of view, and the keys that work everywhere.

import { undo } from "./changes.js";
import { byId, element, render } from "./dom.js";
import { inPageOrder } from "./parts.js";
import * as review from "./review/view.js";
import { askForToken } from "./sign-in.js";
import * as start from "./start/view.js";
import { isDown, labels, listen, refresh, state, subscribe } from "./state.js";
import * as teach from "./teach/view.js";
import { toast } from "./toast.js";

const VIEWS = { teach, start, review };

function showView() {
  const nothingToSee = !state.classes.length && !state.status.cameras.length;
  const fallback = nothingToSee && state.status.has_unlabelled ? "start" : "teach";
  const chosen = Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? fallback;
  for (const name of Object.keys(VIEWS)) {
    byId(`${name}-view`).hidden = name !== chosen;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === chosen ? "page" : null;
  }
  VIEWS[chosen].show();
}

function showHeader() {
  const { file, model, cameras } = state.status;
  const faulty = cameras.find(isDown);
  const problem = state.connected ? faulty && `Camera ${faulty.state}` : "Offline";
  byId("file-name").textContent = `${file} · ${model}`;
  byId("health").textContent = problem ?? "Running";
  byId("health").classList.toggle("problem", Boolean(problem));
  byId("download").ariaDisabled = !state.classes.length;
  render(
    byId("labels"),
    inPageOrder(labels()).map((value) => element("option", { value })),
  );
}

/** A single key presses the visible button that names it in `aria-keyshortcuts`. */
function pressShortcut(event) {
  const isTyping = event.target.matches("input:not([type=range], [type=checkbox]), select, dialog *");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const buttons = document.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(event.key.toUpperCase())}"]`);
  [...buttons].find((button) => button.offsetParent)?.click();
}

// Every failed request ends here, so no handler needs a catch of its own.
addEventListener("unhandledrejection", (event) => {
  if (event.reason.status === undefined) return;
  event.preventDefault();
  if (event.reason.status === 401) askForToken();
  else toast(event.reason.message, { problem: true });
});

async function main() {
  subscribe("state", showHeader);
  await refresh();
  for (const view of Object.values(VIEWS)) view.setUp();
  showView();
  addEventListener("hashchange", showView);
  addEventListener("keydown", pressShortcut);
  addEventListener("visibilitychange", listen);
  byId("undo").onclick = undo;
  listen();
}

main();
