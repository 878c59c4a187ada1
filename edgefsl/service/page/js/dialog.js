// The one modal dialog. Its content is drawn from the store, like any view.

import { h, patch, redraw } from "./dom.js";
import { button } from "./parts.js";

const element = document.getElementById("dialog");

let current = null;

/** The user closed a question without answering it. */
export class Cancelled extends Error {}

/** Show `content()` under a title. It returns nothing once its subject is gone, which closes the dialog. */
export function openDialog(title, content, onClose) {
  closeDialog();
  current = { title, content, onClose, problem: null };
  redraw();
}

export function closeDialog() {
  if (!current) return;
  const closed = current;
  current = null;
  closed.onClose?.();
  redraw();
}

/** Close the dialog once `action` has worked. If it fails, the dialog stays as it is and says why. */
export function closingAfter(action) {
  return async (event) => {
    const dialog = current;
    if (!dialog || dialog.isBusy) return;
    Object.assign(dialog, { isBusy: true, problem: null });
    try {
      await action(event);
      if (current === dialog) closeDialog();
    } catch (error) {
      if (current !== dialog) throw error;
      Object.assign(dialog, { isBusy: false, problem: error.message });
      redraw();
    }
  };
}

/** Ask a question. `options` are pairs of a value and its text. Rejects with Cancelled. */
export function choose(title, text, options) {
  return new Promise((resolve, reject) => {
    const choice = ([value, caption]) =>
      button("button.choice", caption, () => {
        resolve(value);
        closeDialog();
      });
    const content = () => [h("p", text), options.map(choice)];
    openDialog(title, content, () => reject(new Cancelled()));
  });
}

export function drawDialog() {
  const content = current?.content();
  if (!content) {
    closeDialog();
    if (element.open) element.close();
    return patch(element, []);
  }
  const { title, problem, isBusy } = current;
  // Close comes first, so a stray Enter chooses nothing.
  const close = button("button.close", "×", closeDialog, { "aria-label": "Close" });
  const heading = h("div.heading", h("h2", { id: "dialog-title" }, title), close);
  const alert = problem && h("p.notice.bad", { role: "alert" }, problem);
  patch(element, [h("div.stack", { key: title, "aria-busy": Boolean(isBusy) }, heading, content, alert)]);
  if (!element.open) element.showModal();
}

element.oncancel = closeDialog;
