// The headline figures, the table of classes, and advice on what to teach next.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { notice, tag } from "../parts.js";

const share = (value) => (value === null ? "–" : percent(value));
const sumOf = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);

export function figures({ accuracy, classes, events, for_review: forReview }) {
  const figure = (value, caption) => h("p.panel.figure", h("b", value.toLocaleString("en")), caption);
  const examples = sumOf(classes, "examples");
  return [
    figure(share(accuracy), "held-out accuracy"),
    figure(examples, examples === 1 ? "example" : "examples"),
    figure(events, `${events === 1 ? "result" : "results"} in the log`),
    figure(forReview, "marked for review"),
  ];
}

export function classTable({ classes, unknown, unjudged, removed, events, doubts }) {
  const row = (name, ...cells) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", cell.toLocaleString("en"))),
    );
  const extraRow = (name, number) => number > 0 && row(name, "", number, "");
  const needy = classes.filter((known) => known.needs_examples).map(({ label }) => label);
  const columns = ["Class", "Examples", "Results", "Held out"];
  return h(
    "section.panel.stack",
    { "aria-label": "Classes" },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        classes.map((known) => row(tag(known.label), known.examples, known.events, share(known.accuracy))),
        extraRow(tag(null), unknown),
        extraRow(tag(null, { status: "error" }), unjudged),
        extraRow(h("span.tag", "removed classes"), removed),
      ),
      h("tfoot", row("All", sumOf(classes, "examples"), events, "")),
    ),
    needy.length > 0 && notice(`More examples would help: ${needy.join(", ")}`, "warn"),
    doubts.map((text) => notice(text, "warn")),
  );
}
