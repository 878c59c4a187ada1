// The one modal dialog. Its content is drawn from the store, like any view.

import { h, patch, redraw } from "./dom.js";
import { button } from "./parts.js";
import { store } from "./store.js";

const element = document.getElementById("dialog");

let dialogs = []; // the last is shown; a question lies over the dialog that it came from

/** The user closed a question without answering it. */
export class Cancelled extends Error {}

/** Show `content()` under a title. It returns nothing once its subject is gone, which closes the dialog. */
export function openDialog(title, content) {
  dialogs.forEach(close);
  show({ title, content });
}

function show(dialog) {
  dialogs.push(Object.assign(dialog, { file: store.status.file }));
  redraw();
}

function close(dialog) {
  dialogs = dialogs.filter((other) => other !== dialog);
  dialog?.onClose?.();
  redraw();
}

export const closeDialog = () => close(dialogs.at(-1));

/** Close the dialog once `action` has worked. If it fails, the dialog stays as it is and says why. */
export function closingAfter(action) {
  return async (event) => {
    const dialog = dialogs.at(-1);
    if (!dialog || dialog.isBusy) return;
    Object.assign(dialog, { isBusy: true, problem: null });
    try {
      await action(event);
      close(dialog);
    } catch (error) {
      if (!dialogs.includes(dialog)) throw error;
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
        close(dialog);
      });
    const content = () => [h("p", text), options.map(choice)];
    const dialog = { title, content, onClose: () => reject(new Cancelled()) };
    show(dialog);
  });
}

export function drawDialog() {
  const dialog = dialogs.at(-1);
  // What was meant for one recipe must not be done to the next.
  const content = dialog && dialog.file === store.status.file && !store.needsToken && dialog.content();
  if (!content) {
    if (dialog) close(dialog);
    element.close();
    return patch(element, []);
  }
  const { title, problem, isBusy } = dialog;
  const closer = button("button.close", "×", closeDialog, { "aria-label": "Close" });
  const heading = h("div.heading", h("h2", { id: "dialog-title" }, title), closer);
  const alert = problem && h("p.notice.bad", { role: "alert" }, problem);
  const isNew = element.open && element.querySelector("h2").textContent !== title;
  patch(element, [h("div.stack", { key: title, "aria-busy": Boolean(isBusy) }, heading, content, alert)]);
  if (!element.open) element.showModal();
  if (isNew) element.querySelector(".close").focus(); // so that a second Enter chooses nothing
}

element.oncancel = closeDialog;
