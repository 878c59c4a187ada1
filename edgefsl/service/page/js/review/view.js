// Review: how well the classifier does, and the events that it was least sure of.

import { get } from "../api.js";
import { byId } from "../dom.js";
import { inTurn, subscribe } from "../state.js";
import { noteNewEvent, showEvents, updateEvents } from "./events.js";
import { showSummary } from "./summary.js";
import { setUpThresholds, showThresholds } from "./thresholds.js";

const isShown = () => !byId("review-view").hidden;

const showFigures = inTurn(async () => {
  const review = await get("review");
  showSummary(review);
  showThresholds(review);
});

export function setUp() {
  setUpThresholds();
  byId("new-events").onclick = show;
  subscribe("state", () => isShown() && Promise.all([showFigures(), updateEvents()]));
  subscribe("part", () => isShown() && (byId("events").querySelector(".event") ? noteNewEvent() : show()));
}

export function show() {
  return Promise.all([showFigures(), showEvents()]);
}
