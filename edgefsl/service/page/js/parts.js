// Small parts that several views show.

import { element, percent } from "./dom.js";
import { state } from "./state.js";

const HUES = [250, 70, 305, 195, 110, 345, 275, 45, 220, 135]; // no red, which stands for no class

const places = new Map();

/** Classes are numbered as they are first seen, so each keeps its colour and its key when more are added. */
function placeOf(label) {
  if (!places.has(label)) places.set(label, places.size);
  return places.get(label);
}

export function inPageOrder(labels) {
  labels.forEach(placeOf);
  return labels.toSorted((first, second) => placeOf(first) - placeOf(second));
}

export function colourOf(label) {
  const { normal, idle } = state.status.settings;
  if (label === null) return "var(--bad)";
  if (label === normal) return "var(--accent)";
  if (label === idle) return "var(--muted)";
  return `oklch(0.7 0.15 ${HUES[placeOf(label) % HUES.length]})`;
}

export function tag(label) {
  const noClass = state.status.inspecting ? "unknown defect" : "unknown";
  return element("span.tag", { "--colour": colourOf(label) }, label ?? noClass);
}

export const bar = (share, colour) => element("div.bar", { "--share": share, "--colour": colour });

export const keyHint = (key) => key && element("kbd", { "aria-hidden": "true" }, key);

/** The number key for the item at `index`, for the first nine. */
export const digitFor = (index) => (index < 9 ? String(index + 1) : null);

/** The thumbnail of the image at `path`. The region is in the address so that a new one is not cached. */
export function thumbnail(path, alt, side = 160) {
  const region = state.status.settings.roi?.box ?? "";
  return element("img", { loading: "lazy", alt, src: `${path}/thumbnail?side=${side}&region=${region}` });
}

/** The number behind a prediction: its anomaly when inspecting, and otherwise its confidence. */
export function score({ anomaly, confidence, label }) {
  if (anomaly != null) return `anomaly ${anomaly.toFixed(2)}`;
  return label === null || confidence === null ? "" : percent(confidence);
}
