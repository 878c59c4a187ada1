// The shift's yield, with a bar for each period.

import { address, get, request } from "../api.js";
import { choose } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { button, select } from "../parts.js";
import { query, refresh, stationTime, store } from "../store.js";

const BARS = 26;
const STEP_MINUTES = [1, 2, 5, 10, 20, 30];
const KINDS = ["pass", "fail", "fault", "none"];

const totalOf = (period) => KINDS.reduce((sum, kind) => sum + period[kind], 0);

let chosenType = "trigger";

/** A triggered part that the tracker also sees is logged twice, so the two types are counted apart. */
async function loadPeriods(path) {
  const [trigger, part] = await Promise.all(["trigger", "part"].map((type) => get(address(path, { type }))));
  return { trigger, part };
}

export function shiftPanel() {
  const { shift_start: since, recipe, last_result: last } = store.status;
  const minutes = (stationTime() - Date.parse(since)) / 60_000;
  const step = STEP_MINUTES.find((length) => length * BARS > minutes) ?? STEP_MINUTES.at(-1);
  const path = address("results/yield", { since, step: 60 * step, recipe });
  const { latest: data, error } = query("yield", path, [last?.id, Math.floor(minutes / step)], loadPeriods);
  const types = Object.keys(data ?? {}).filter((type) => data[type].some(totalOf));
  const type = types.length > 1 ? chosenType : (types[0] ?? "part");
  const options = types.map((one) => [one, `Count ${one}s`]);
  return h(
    "section.panel.stack",
    { id: "shift", "aria-label": "This shift" },
    h(
      "div.heading",
      h("h2", "This shift"),
      h(
        "div.row.wrap",
        types.length > 1 && select("What to count", options, type, (chosen) => (chosenType = chosen)),
        button("button", "New shift", startShift),
      ),
    ),
    error ? h("p.hint", error.message) : data && [figures(data[type], type), chart(data[type])],
    h("div.heading.hint", h("span", `Since ${moment(since, "short")}`), h("span", `${step} min a bar`)),
  );
}

function figures(periods, noun) {
  const sumOf = (kind) => periods.reduce((sum, period) => sum + period[kind], 0);
  const judged = sumOf("pass") + sumOf("fail") + sumOf("fault");
  const total = judged + sumOf("none");
  // A classifier that gives no verdicts still gives faults, which are no yield of 0.
  if (!judged || !store.status.gives_verdict) {
    return h("p.figure", h("b", total.toLocaleString("en")), total === 1 ? noun : `${noun}s`);
  }
  const tally = (kind) =>
    h("span.tag", { "--colour": `var(--${kind})` }, `${sumOf(kind).toLocaleString("en")} ${kind}`);
  const share = Math.floor((1000 * sumOf("pass")) / judged) / 10; // rounding up could hide a reject
  return [
    h("p.figure", h("b", `${share}%`), `yield of ${count(judged, noun)}`),
    h("div.row.wrap.legend", ["pass", "fail", "fault"].map(tally)),
  ];
}

function chart(periods) {
  const highest = Math.max(...periods.map(totalOf), 1);
  const column = (period) => {
    const kinds = KINDS.filter((kind) => period[kind]);
    const counts = kinds.map((kind) =>
      kind === "none" ? count(period.none, "part") : `${period[kind]} ${kind}`,
    );
    return h(
      "div",
      { title: `${moment(period.start, "short")}: ${counts.join(", ") || "no parts"}` },
      kinds.map((kind) => h("i", { class: kind, "--share": period[kind] / highest })),
    );
  };
  return h(
    "div.chart",
    { role: "img", "aria-label": "Parts in each period", "--bars": BARS },
    periods.map(column),
  );
}

async function startShift() {
  await choose("Start a new shift?", "The counts start again from 0. The log keeps every part.", [
    [true, "Start a new shift"],
  ]);
  await request("POST", "shift");
  await refresh();
}
