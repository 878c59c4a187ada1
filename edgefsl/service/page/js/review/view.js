// Review: how well the classifier does, its thresholds, and the log's results.

import { h } from "../dom.js";
import { notice } from "../parts.js";
import { query, store } from "../store.js";
import { resultsSection } from "./results.js";
import { classTable, figures } from "./summary.js";
import { thresholdPanels } from "./thresholds.js";

let rechecks = 0;

export function reviewView() {
  const { version, last_result: last } = store.status;
  const { data, error, inputs, isCurrent } = query("review", "review", [version, last?.id, rechecks]);
  if (isCurrent && data.unchecked) rechecks += 1; // each request judges a few more recent parts again
  const isOld = inputs?.[0] !== version;
  // The thresholds come before the results, so that the keyboard reaches them first.
  return h(
    "div.review",
    h("div.figures", { "aria-busy": isOld }, data && figures(data)),
    h(
      "aside.stack",
      { "aria-busy": isOld },
      notice(error?.message, "bad"),
      data && [thresholdPanels(data, isOld), classTable(data)],
    ),
    resultsSection(),
  );
}
