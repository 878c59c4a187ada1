// The page as a whole: the choice of view, and the listeners that work everywhere.

import { ApiError } from "./api.js";
import { Cancelled, drawDialog } from "./dialog.js";
import { h, mount, patch, redraw } from "./dom.js";
import { header } from "./header.js";
import { dropSecondClick, pressShortcut } from "./input.js";
import { labelView } from "./label/view.js";
import { invitation } from "./parts.js";
import { reviewView } from "./review/view.js";
import { runView } from "./run/view.js";
import { signInView } from "./sign-in.js";
import { follow, isOnline, labels, store } from "./store.js";
import { teachView } from "./teach/view.js";
import { toast, toastView } from "./toast.js";

const VIEWS = { Run: runView, Teach: teachView, Label: labelView, Review: reviewView };

/** The view that the address names. Without one, the address is set to the likeliest job. */
function chosenView() {
  const named = Object.keys(VIEWS).find((name) => location.hash === `#${name.toLowerCase()}`);
  if (named) return named;
  const { cameras, has_unlabelled: hasUnlabelled } = store.status;
  const likeliest = hasUnlabelled && !labels().length && !cameras.length ? "Label" : "Teach";
  history.replaceState(null, "", `#${likeliest.toLowerCase()}`);
  return likeliest;
}

function page() {
  if (store.needsToken) return signInView();
  if (!store.status) return h("main", invitation("Connecting to the station…"));
  const name = chosenView();
  const attributes = { key: name, "aria-label": name, class: !isOnline() && "offline" };
  return [header(Object.keys(VIEWS), name), h("main", attributes, VIEWS[name]())];
}

// Every failed request ends here, so no handler needs a catch of its own.
addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) toast(event.reason.message, { isProblem: true });
  if (event.reason instanceof ApiError || event.reason instanceof Cancelled) event.preventDefault();
});
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("keydown", pressShortcut);
addEventListener("hashchange", redraw);
// A file that misses its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

mount(() => {
  patch(document.getElementById("app"), [toastView(), page()]);
  drawDialog();
});
follow();
