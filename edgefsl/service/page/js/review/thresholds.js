// The two sliders. Each shows its effect while it moves, and is saved when it is let go.

import { changeSettings, newId, outbox, undone } from "../changes.js";
import { h, redraw } from "../dom.js";
import { count, percent } from "../format.js";
import { bar, checkbox } from "../parts.js";
import { store } from "../store.js";

const moves = new Map(); // by setting: a slider's value that is not saved yet
const actions = new Map(); // by setting: steps that follow each other are undone together

const valueOf = (setting) => moves.get(setting) ?? store.status.settings[setting];

export function thresholdPanels(review, isOld) {
  const { inspecting, settings } = store.status;
  const reject =
    [...outbox].findLast(({ json }) => json?.reject !== undefined)?.json.reject ?? settings.reject;
  const isChecking = isOld || review.unchecked > 0;
  return [
    h(
      "section.panel.stack",
      { id: "rate-panel" },
      review.thresholds.length > 0 && rateSlider(review, isChecking),
      checkbox(
        inspecting ? "Also reject a different kind of object" : "Reject what fits no class",
        reject,
        (isOn) => changeSettings({ reject: isOn }),
      ),
    ),
    store.examples.size > 1 &&
      h("section.panel.stack", { id: "confidence-panel" }, confidenceSlider(review, isChecking)),
  ];
}

function rateSlider({ thresholds, held_out: heldOut, event_scores: recent, normal }, isChecking) {
  const rates = thresholds.map(([rate]) => rate);
  const place = Math.max(
    rates.findIndex((rate) => rate >= valueOf("false_rejects")),
    0,
  );
  const rejected = (scores) => [scores.filter((score) => score > thresholds[place][1]).length, scores.length];
  const scoresOf = (isGood) =>
    heldOut
      .filter(({ label, score }) => score !== null && (label === normal) === isGood)
      .map(({ score }) => score);
  return [
    slider("false_rejects", "False rejects allowed", rates, place, percent(rates[place], 1)),
    h("p.hint", "Allowing more lowers the limit, so fewer defects are missed."),
    effect(...rejected(scoresOf(true)), "held-out good example", "would be rejected"),
    effect(...rejected(scoresOf(false)), "held-out defect", "would be caught"),
    recentEffect(isChecking, ...rejected(recent), "would be rejected now"),
  ];
}

function confidenceSlider({ held_out: answers, event_confidences: recent }, isChecking) {
  const least = valueOf("min_confidence");
  const stops = Array.from({ length: 100 }, (_, index) => index / 100);
  const heldOut = answers.filter(({ confidence }) => confidence !== null);
  const accepted = heldOut.filter(({ confidence }) => confidence >= least);
  const doubted = recent.filter((confidence) => confidence < least);
  return [
    slider(
      "min_confidence",
      "Review below a confidence of",
      stops,
      Math.min(Math.round(100 * least), 99),
      percent(least),
    ),
    effect(accepted.length, heldOut.length, "held-out example", "need no review"),
    effect(accepted.filter(({ right }) => right).length, accepted.length, "such answer", "are right"),
    recentEffect(isChecking, doubted.length, recent.length, "would go to review now"),
  ];
}

function slider(setting, name, stops, place, text) {
  const oninput = ({ target }) => moves.set(setting, stops[target.value]);
  const onchange = () => save(setting);
  const onblur = () => actions.delete(setting);
  const range = {
    id: setting,
    type: "range",
    min: 0,
    max: stops.length - 1,
    value: place,
    "aria-valuetext": text,
  };
  return [
    h("h2.heading", h("label", { for: setting }, name), h("output", text)),
    h("input", { ...range, oninput, onchange, onblur }),
  ];
}

/** One change at a time: the steps that come meanwhile are saved as one, unless Undo came too. */
async function save(setting) {
  if ([...outbox].some(({ json }) => json?.[setting] !== undefined)) return;
  if (!actions.has(setting) || undone.has(actions.get(setting))) actions.set(setting, newId());
  const action = actions.get(setting);
  try {
    for (let saved; moves.get(setting) !== saved && !undone.has(action);) {
      saved = moves.get(setting);
      await changeSettings({ [setting]: saved }, { action });
    }
  } finally {
    moves.delete(setting);
    redraw();
  }
}

function effect(part, whole, noun, outcome) {
  const sentence = h("p", h("b", part), ` of ${count(whole, noun)} ${outcome}`);
  return whole > 0 && h("div.effect", sentence, bar(part / whole, "var(--accent)"));
}

/** The recent parts are judged again after each change, so that no promise rests on old scores. */
function recentEffect(isChecking, part, whole, outcome) {
  return isChecking
    ? h("p.hint", "Judging the recent parts again…")
    : effect(part, whole, "recent part", outcome);
}
