// Run: what an operator needs, and nothing that teaches by a slip of the hand.

import { address, request } from "../api.js";
import { cameraChoice, cameraView, heatmapSwitch } from "../camera.js";
import { choose } from "../dialog.js";
import { h } from "../dom.js";
import { ago, count, sentence } from "../format.js";
import { boxes, frame } from "../frame.js";
import { stationState } from "../header.js";
import { button, invitation, score, select, tag } from "../parts.js";
import { resultHeading, resultImage, resultTime } from "../result.js";
import { isOnline, query, refresh, stationTime, store } from "../store.js";
import { shiftPanel } from "./shift.js";

const SHOWN_REJECTS = 5;
const CURRENT_MS = 60_000; // after this a verdict loses its colour, unless the live frame still has it
const SWITCH_TIMEOUT_MS = 300_000; // a recipe that is not prepared yet has to be learnt

let chosenRecipe = null;
let isSwitching = false;

export function runView() {
  const view = cameraView();
  return h(
    "div.run",
    verdictPanel(view),
    h("div.stack.live", stage(view)),
    h("div.stack.side", recipePanel(), shiftPanel()),
    rejects(),
  );
}

function stage(view) {
  const empty = store.status.cameras.length
    ? invitation("Waiting for the camera")
    : invitation(
        "This station has no camera",
        "Images that are sent to it to be kept still appear here as results.",
      );
  const tools = view && h("div.row.wrap.over", cameraChoice(), heatmapSwitch());
  return h("div.stage", view ? frame(view, boxes(view)) : empty, tools);
}

/** The last part of this recipe. But one region's pass, or one object's, says nothing of a whole tray. */
function shownResult(view) {
  const { last_result: last, recipe, has_regions: hasRegions, settings } = store.status;
  const result = last?.recipe === recipe ? last : null;
  const isOfWholeFrame = result?.type === "trigger" || result?.source === "upload";
  if (isOfWholeFrame || !(hasRegions || settings.expect !== null)) return result;
  return view?.isStale ? null : view?.prediction;
}

/** A verdict is shown only while the station is ready. */
function verdictPanel(view) {
  const { word, tone, reasons } = stationState();
  const panel = (colour, headline, ...details) =>
    h("section.verdict", { id: "verdict", class: colour, "aria-label": "Verdict" }, headline, details);
  const lines = reasons.map((reason) => h("p", reason));
  if (word !== "Ready") return panel(isOnline() ? tone : "none", h("strong.long", word), lines);

  const result = shownResult(view);
  if (!result) {
    return panel("none", h("strong.long", "Ready"), h("p", "Waiting for the first part."), lines);
  }
  const facts = [
    result.name,
    result.count != null && count(result.count, "object"),
    score(result),
    result.serial && `serial ${result.serial}`,
    !result.verdict && result.status === "review" && "needs review",
  ];
  const answer = tag(result.label, result);
  const age = result.captured && stationTime() - Date.parse(result.captured);
  const isOver = age > CURRENT_MS && view?.prediction?.verdict !== result.verdict;
  return panel(
    isOver ? "none" : (result.verdict ?? "none"),
    result.verdict ? h("strong", result.verdict) : h("strong.label", answer),
    result.verdict && h("p.answer", answer),
    result.reason && h("p", sentence(result.reason)),
    h("p", facts.filter(Boolean).join(" · ")),
    h("p", result.captured ? `Last part, ${ago(age)}` : "In view now"),
    lines,
  );
}

/** Choosing and switching are two steps, since arrow keys choose every recipe on their way. */
function recipePanel() {
  const { recipes, recipe } = store.status;
  if (!recipes.length) return null;
  const chosen = recipes.includes(chosenRecipe) ? chosenRecipe : (recipe ?? recipes[0]);
  const options = recipes.map((name) => [name, name]);
  const isOff = isSwitching || (chosen === recipe && store.status.ready);
  return h(
    "section.panel.stack",
    { "aria-label": "Recipe" },
    h("div.heading", h("h2", "Recipe"), h("b.recipe", { id: "recipe" }, recipe ?? "none")),
    h(
      "div.row",
      select("Recipe to switch to", options, chosen, (name) => (chosenRecipe = name)),
      button("button", isSwitching ? "Switching…" : "Switch", () => switchRecipe(chosen), { isOff }),
    ),
  );
}

async function switchRecipe(name) {
  await choose(`Switch to ${name}?`, "From then on, every part is judged by it.", [
    [true, `Switch to ${name}`],
  ]);
  isSwitching = true;
  try {
    await request("PUT", "recipes/current", { json: { name }, timeout: SWITCH_TIMEOUT_MS });
  } finally {
    await refresh();
    [isSwitching, chosenRecipe] = [false, null];
  }
}

function rejects() {
  const { gives_verdict: givesVerdict, last_result: last, recipe, version } = store.status;
  const filters = { verdict: givesVerdict ? ["fail", "fault"] : null, recipe, limit: SHOWN_REJECTS };
  const { latest, error } = query("rejects", address("results", filters), [last?.id, version]);
  const title = givesVerdict ? "Latest rejects" : "Latest parts";
  const card = (result) =>
    h(
      "article.panel.result",
      { key: result.id },
      resultImage(result),
      resultHeading(result),
      resultTime(result),
    );
  return h(
    "section.stack.rejects",
    { "aria-label": title },
    h("div.heading", h("h2", title), h("a", { href: "#review" }, "See all")),
    error && h("p.hint", error.message),
    latest?.results.length === 0 ? h("p.hint", "None so far.") : h("div.results", latest?.results.map(card)),
  );
}
