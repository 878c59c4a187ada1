// The one line that says what has just happened.

import { h, redraw } from "./dom.js";

const SHOWN_MS = 4000;
const PROBLEM_SHOWN_MS = 12_000;

let shown = { until: 0 };

export function toast(text, { isProblem = false } = {}) {
  shown = { text, isProblem, until: performance.now() + (isProblem ? PROBLEM_SHOWN_MS : SHOWN_MS) };
  redraw();
}

export function toastView() {
  const { text, isProblem, until } = shown;
  const attributes = { id: "toast", role: "status", class: isProblem && "bad" };
  return h("div.toast", attributes, performance.now() < until && text);
}
