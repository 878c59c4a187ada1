// The headline figures, the table of classes, and advice on what to teach next.

import { byId, element, percent, render } from "../dom.js";
import { tag } from "../parts.js";

const share = (value) => (value === null ? "–" : percent(value));

export function showSummary({ accuracy, classes, doubts, event_confidences: events }) {
  const needy = classes.filter((known) => known.needs_examples);
  render(
    byId("figures"),
    figure(share(accuracy), "held-out accuracy"),
    figure(
      classes.reduce((sum, { examples }) => sum + examples, 0),
      "examples",
    ),
    figure(events.length, "recent events"),
    figure(needy.length, needy.length === 1 ? "class needs more examples" : "classes need more examples"),
  );
  render(byId("class-rows"), classes.map(row));
  const advice = needy.length
    ? [`More examples would help: ${needy.map(({ label }) => label).join(", ")}`]
    : [];
  render(
    byId("advice"),
    [...advice, ...doubts].map((text) => element("li", {}, text)),
  );
}

function figure(value, caption) {
  return element("div.panel", {}, element("b", {}, value), element("span.hint", {}, caption));
}

function row({ label, examples, events, accuracy }) {
  const cells = [tag(label), examples, events, share(accuracy)];
  return element(
    "tr",
    {},
    cells.map((cell) => element("td", {}, cell)),
  );
}
