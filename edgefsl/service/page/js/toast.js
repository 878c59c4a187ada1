// The one line that says what has just happened.

import { byId } from "./dom.js";

const SHOWN_MS = 3000;
const PROBLEM_SHOWN_MS = 10000;

let timer;

export function toast(text, { problem = false } = {}) {
  const box = byId("toast");
  box.textContent = text;
  box.classList.toggle("problem", problem);
  clearTimeout(timer);
  timer = setTimeout(() => box.replaceChildren(), problem ? PROBLEM_SHOWN_MS : SHOWN_MS);
}
