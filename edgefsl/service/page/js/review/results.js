// The log, a page at a time. New results wait behind a button, so that no card moves just as it is clicked.

import { address } from "../api.js";
import { h } from "../dom.js";
import { download } from "../download.js";
import { count } from "../format.js";
import { button, invitation, noClass, notice, select, tag } from "../parts.js";
import {
  hasSeveralObjects,
  nearestExample,
  openResult,
  resultHeading,
  resultImage,
  resultTime,
  teachResult,
} from "../result.js";
import { labels, query, store } from "../store.js";

const PAGE_SIZE = 24;
const MAX_BUTTONS = 4; // a result's dialog has every class
const MAX_CSV_ROWS = 10_000;
const HOUR_MS = 3_600_000;

const KINDS = [
  [null, "Any verdict"],
  ["verdict=pass", "Pass"],
  ["verdict=fail", "Fail"],
  ["verdict=fault", "Fault"],
  ["status=review", "For review"],
];
const PERIODS = [
  [null, "Any time"],
  [1, "Last hour"],
  [24, "Last day"],
  [168, "Last week"],
  ["range", "From… to…"],
];
const ORDERS = [
  ["newest", "Newest first"],
  ["doubt", "Least certain first"],
];

const filters = { kind: null, label: null, period: null, order: "newest", from: "", to: "" };
let start = null; // the time at which the pages were first asked for, and the newest result that they cover
let cursors = []; // where each page after the first starts

addEventListener("hashchange", () => (start = null));

function startAgain() {
  start = { id: store.status.last_result?.id, time: Date.parse(store.status.time) + 1 };
  cursors = [];
}

const filterBy = (name) => (value) => {
  filters[name] = value;
  startAgain();
};

function filtered(path, parameters) {
  const { kind, label, period, from, to } = filters;
  const instant = (time) => (time ? new Date(time).toISOString() : null);
  const since = instant(period === "range" ? from : period && start.time - period * HOUR_MS);
  const until = instant(period === "range" && to) ?? instant(start.time);
  const { recipe } = store.status;
  return address(kind ? `${path}?${kind}` : path, { class: label, since, until, recipe, ...parameters });
}

function loadPage() {
  if (filters.label && !labels().includes(filters.label)) filterBy("label")(null);
  const path =
    filters.order === "newest"
      ? filtered("results", { before: cursors.at(-1), limit: PAGE_SIZE })
      : filtered("review/results", { offset: cursors.at(-1), limit: PAGE_SIZE });
  return query("results", path, store.status.version);
}

export function resultsSection() {
  if (!start) startAgain();
  const { latest: page, error } = loadPage();
  const hasNew = store.status.last_result?.id !== start.id;
  if (hasNew && page?.results.length === 0) startAgain(); // there is no card to move
  const saveCsv = () => download(filtered("results", { format: "csv", limit: MAX_CSV_ROWS }), "results.csv");
  return h(
    "section.stack.log",
    { "aria-label": "Results" },
    h(
      "div.heading",
      h("h1", "Results"),
      h(
        "div.row.wrap",
        button("button.suggested", "Show new results", startAgain, { id: "new-results", isOff: !hasNew }),
        button("button", "Save as CSV", saveCsv, {
          title: `The newest ${count(MAX_CSV_ROWS, "match", "matches")}`,
        }),
      ),
    ),
    filterRow(),
    pager(page),
    notice(error?.message, "bad"),
    h("div.results", { id: "results" }, page?.results.map(card)),
    page?.results.length === 0 && h("div.dashed", nothing()),
    page?.results.length > PAGE_SIZE / 2 && pager(page),
  );
}

function nothing() {
  if (filters.kind || filters.period || filters.label !== null) return invitation("No results match");
  const hint = store.status.cameras.length
    ? "Each part that passes the camera appears here."
    : "Results come from a camera, or from another program that sends images to be kept.";
  return invitation("Nothing to review yet", hint);
}

function filterRow() {
  const classes = [
    [null, "Any class"],
    ...labels().map((label) => [label, label]),
    ["", `${noClass()}, or not judged`],
  ];
  const time = (name, text) => {
    const onchange = ({ target }) => filterBy(name)(target.value);
    return h("label.switch", text, h("input", { type: "datetime-local", value: filters[name], onchange }));
  };
  return h(
    "div.filters",
    select("Verdict", KINDS, filters.kind, filterBy("kind")),
    select("Class", classes, filters.label, filterBy("label")),
    select("Time", PERIODS, filters.period, filterBy("period")),
    select("Order", ORDERS, filters.order, filterBy("order")),
    filters.period === "range" && [time("from", "From"), time("to", "To")],
  );
}

function pager(page) {
  const first = cursors.length * PAGE_SIZE;
  const turn = (text, go, isOff) => button("button", text, go, { isOff, "data-repeats": true });
  const range = page?.results.length ? `${first + 1} to ${first + page.results.length}` : "";
  const scope =
    filters.order === "doubt" && page ? ` of the newest ${count(page.total, "match", "matches")}` : "";
  return h(
    "div.heading",
    h("span.hint", { role: "status" }, range && range + scope),
    h(
      "div.row",
      turn("Previous", () => cursors.pop(), !cursors.length),
      turn("Next", () => cursors.at(-1) !== page.next && cursors.push(page.next), page?.next == null),
    ),
  );
}

function card(result) {
  const chance = (label) => Number(Object.hasOwn(result.probabilities, label) && result.probabilities[label]);
  const likeliest = labels()
    .toSorted((first, second) => chance(second) - chance(first))
    .slice(0, MAX_BUTTONS);
  const choice = (label) =>
    button(
      label === result.class ? "button.suggested" : "button",
      tag(label),
      () => teachResult(result, label),
      {
        key: label,
        title: `Teach it as ${label}`,
      },
    );
  const open = () => openResult(result.id);
  const choices = hasSeveralObjects(result)
    ? button("button", "Choose what to teach…", open)
    : [
        h("span.hint", "Teach as"),
        labels()
          .filter((label) => likeliest.includes(label))
          .map(choice),
        button("button", "Other…", open),
      ];
  return h(
    "article.panel.result",
    { key: result.id, class: result.taught !== null && "taught" },
    resultHeading(result),
    h(
      "div.pair",
      h("figure", resultImage(result), h("figcaption", resultTime(result))),
      nearestExample(result),
    ),
    result.has_image && h("div.row.wrap.choices", choices),
  );
}
