// Small parts that several views show.

import { address } from "./api.js";
import { h } from "./dom.js";
import { percent, sentence } from "./format.js";
import { store } from "./store.js";

const HUES = [250, 70, 305, 195, 110, 345, 275, 45, 220, 135]; // no red, which stands for no class
const IMAGE_RETRY_MS = 2000;

export const MAX_NAME = 100;

const numberOf = (label) => store.status.classes.find((known) => known.label === label)?.number;

export function colourOf(label) {
  if (label === null) return "var(--bad)";
  if (label === store.status.normal) return "var(--accent)";
  if (label === store.status.settings.idle || !numberOf(label)) return "var(--muted)";
  return `oklch(0.7 0.15 ${HUES[(numberOf(label) - 1) % HUES.length]})`;
}

export const noClass = () => (store.status.inspecting ? "unknown defect" : "unknown");

/** A class's name behind a dot of its colour. A result with no class may be a fault, and no defect. */
export function tag(label, { status } = {}) {
  const isUntold = label === null && (status === "error" || status === "review");
  const colour = isUntold ? "var(--warn)" : colourOf(label);
  return h("span.tag", { "--colour": colour }, isUntold ? "not judged" : (label ?? noClass()));
}

export const badge = (text, tone) => text && h("span.badge", { class: tone }, text);

export const verdictBadge = ({ verdict, status }) => [
  badge(verdict, verdict),
  status === "review" && badge("review", "fault"),
];

export const notice = (text, tone) => text && h("p.notice", { class: tone }, sentence(text));

export const bar = (share, colour) => h("div.bar", { "--share": share, "--colour": colour });

export function invitation(title, text) {
  return h("div.invitation", h("h2", title), text && h("p", text));
}

/** A button. `shortcut` is a key that presses it, and `isOff` switches it off. */
export function button(selector, content, onclick, { shortcut, isOff, ...attributes } = {}) {
  const states = { "aria-keyshortcuts": shortcut, "aria-disabled": isOff ? true : null };
  const hint = shortcut && h("kbd", { "aria-hidden": true }, shortcut);
  return h(selector, { type: "button", onclick, ...states, ...attributes }, content, hint);
}

export function submit(text, { isOff } = {}) {
  return button("button.primary", text, null, { type: "submit", isOff });
}

/** A class's number key, for the first nine. */
export const shortcutOf = (label) => (numberOf(label) <= 9 ? String(numberOf(label)) : null);

/** A field for a class's name, which is kept in `draft.name` so that it outlasts its element. */
export function nameField(draft, attributes) {
  const oninput = ({ target }) => (draft.name = target.value);
  const fixed = { maxlength: MAX_NAME, autocomplete: "off", required: true, pattern: ".*\\S.*" };
  return h("input", { ...fixed, value: draft.name ?? "", oninput, ...attributes });
}

export function checkbox(text, checked, onChange) {
  const onchange = ({ target }) => onChange(target.checked);
  return h("label.switch", h("input", { type: "checkbox", checked, onchange }), text);
}

/** A list to choose from. `options` are pairs of a value and its text. */
export function select(name, options, chosen, onChange) {
  const value = options.findIndex(([option]) => option === chosen);
  const onchange = ({ target }) => onChange(options[target.value][0]);
  const items = options.map(([, text], index) => h("option", { value: index }, text));
  return h("select", { "aria-label": name, value, onchange }, items);
}

/** An image that is asked for again if its request is dropped. */
export function picture(src, alt, attributes) {
  const onerror = ({ target }) => setTimeout(() => target.isConnected && (target.src = src), IMAGE_RETRY_MS);
  return h("img", { key: src, loading: "lazy", alt, src, onerror, ...attributes });
}

/** The thumbnail of the image at `path`. The layout is in the address so that an old crop is not reused. */
export function thumbnail(path, alt, { side = 160, ...attributes } = {}) {
  return picture(address(`${path}/thumbnail`, { side, layout: store.status.layout }), alt, attributes);
}

/** The number behind a prediction: its anomaly when inspecting, and otherwise its confidence. */
export function score({ anomaly, confidence, label }) {
  if (anomaly != null) return `anomaly ${anomaly.toFixed(2)}`;
  return label === null || confidence == null ? "" : percent(confidence);
}
