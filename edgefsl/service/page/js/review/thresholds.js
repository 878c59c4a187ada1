// The two sliders. Each shows its effect while it moves, and is saved when it is let go.

import { changeSettings } from "../changes.js";
import { byId, count, element, percent, render } from "../dom.js";
import { bar } from "../parts.js";
import { state } from "../state.js";

let review;

const confidence = () => byId("confidence").value / 100;
const rateStep = () => review.thresholds[byId("rate").value];
const ratePercent = (rate) => `${Number((100 * rate).toFixed(1))}%`;

export function setUpThresholds() {
  byId("confidence").oninput = showConfidenceEffect;
  byId("confidence").onchange = () =>
    changeSettings(`Reviewing below ${percent(confidence())}`, { min_confidence: confidence() });
  byId("rate").oninput = showRateEffect;
  byId("rate").onchange = () => {
    const [rate] = rateStep();
    return changeSettings(`Allowing ${ratePercent(rate)} false rejects`, { false_rejects: rate });
  };
  byId("reject").onchange = ({ target: { checked } }) =>
    changeSettings(checked ? "Rejecting what fits no class" : "Giving every image a class", {
      reject: checked,
    });
}

export function showThresholds(latest) {
  review = latest;
  const { settings } = state.status;
  byId("confidence-panel").hidden = state.classes.length < 2;
  byId("confidence").value = Math.round(100 * settings.min_confidence);
  showConfidenceEffect();

  byId("reject").checked = settings.reject;
  byId("rate-slider").hidden = !review.thresholds.length;
  if (!review.thresholds.length) return;
  byId("rate").max = review.thresholds.length - 1;
  byId("rate").value = review.thresholds.findIndex(([rate]) => rate === settings.false_rejects);
  showRateEffect();
}

function showConfidenceEffect() {
  const heldOut = review.held_out.filter((answer) => answer.confidence !== null);
  const accepted = heldOut.filter((answer) => answer.confidence >= confidence());
  const right = accepted.filter((answer) => answer.right).length;
  const events = review.event_confidences;
  const doubted = events.filter((value) => value < confidence());
  showEffect("confidence", percent(confidence()), [
    effect(accepted.length, heldOut.length, "held-out example", "pass without review"),
    effect(right, accepted.length, "such answer", "are right"),
    effect(doubted.length, events.length, "recent event", "would go to review"),
  ]);
}

function showRateEffect() {
  const [rate, threshold] = rateStep();
  const rejected = (scores) => [scores.filter((score) => score > threshold).length, scores.length];
  const inspected = review.held_out.filter(({ score }) => score !== null);
  const good = inspected.filter(({ label }) => label === review.normal).map(({ score }) => score);
  const defects = inspected.filter(({ label }) => label !== review.normal).map(({ score }) => score);
  showEffect("rate", ratePercent(rate), [
    element("p", {}, "The share of good images that may be rejected. A higher one misses less."),
    effect(...rejected(good), "held-out good example", "would be rejected"),
    effect(...rejected(defects), "held-out defect", "would be caught"),
    effect(...rejected(review.event_scores), "recent event", "would be rejected"),
  ]);
}

function showEffect(sliderId, value, lines) {
  const panel = byId(sliderId).parentElement;
  byId(sliderId).ariaValueText = panel.querySelector("output").value = value;
  render(panel.querySelector(".effect"), lines);
}

function effect(part, whole, noun, outcome) {
  if (!whole) return null;
  const sentence = element("p", {}, element("b", {}, part), ` of ${count(whole, noun)} ${outcome}`);
  return [sentence, bar(part / whole, "var(--accent)")];
}
