// Keyboard shortcuts, and guards against acting on what the user has not seen yet.

import { redraw } from "./dom.js";

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 8;
const SEEN_MS = 600;

const appearances = new Map();
let lastClick = null;

/** Whether the place called `name` has shown the same `subject` for long enough to have been seen. */
export function hasBeenSeen(name, subject) {
  if (appearances.get(name)?.subject !== subject) {
    const appearance = { subject, isSeen: false };
    appearances.set(name, appearance);
    setTimeout(() => {
      appearance.isSeen = true;
      redraw();
    }, SEEN_MS);
  }
  return appearances.get(name).isSeen;
}

/** The second click of a double click would press whatever the first has put under the pointer. */
export function dropSecondClick(click) {
  const control = click.target.closest("button, a");
  if (!click.detail || !control || control.matches("[data-repeats]")) return;
  const isSecond =
    lastClick &&
    click.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS &&
    Math.hypot(click.x - lastClick.x, click.y - lastClick.y) < DOUBLE_CLICK_PIXELS;
  if (isSecond || click.detail === 2) {
    click.preventDefault();
    click.stopPropagation();
  } else {
    lastClick = click;
  }
}

/** A single key presses the button that names it in `aria-keyshortcuts`. */
export function pressShortcut(event) {
  const isTyping = event.target.matches("input:not([type=range], [type=checkbox], [type=radio]), select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const scope = document.querySelector("dialog[open]") ?? document;
  const button = scope.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toUpperCase())}"]`);
  if (!button) return;
  event.preventDefault();
  button.click();
}

/** A listener with which the arrow keys move among an element's buttons, so that they take one Tab. */
export function moveByArrows(event) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}
