// The shift's yield, with a bar for each period.

import { address, get, request } from "../api.js";
import { choose } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { button } from "../parts.js";
import { query, refresh, stationTime, store } from "../store.js";

const BARS = 24;
const STEP_MINUTES = [1, 2, 5, 10, 20, 30, 60];
const KINDS = ["pass", "fail", "fault", "none"];

const totalOf = (period) => KINDS.reduce((sum, kind) => sum + period[kind], 0);

/** A triggered part that the tracker also sees is logged twice, so where there are triggers only they count. */
async function loadPeriods(path) {
  const triggers = await get(address(path, { type: "trigger" }));
  return triggers.some(totalOf)
    ? { periods: triggers, noun: "triggered part" }
    : { periods: await get(path), noun: "part" };
}

export function shiftPanel() {
  const { shift_start: since, recipe, last_result: last } = store.status;
  const minutes = (stationTime() - Date.parse(since)) / 60_000;
  const step = STEP_MINUTES.find((length) => length * BARS > minutes) ?? STEP_MINUTES.at(-1);
  const path = address("results/yield", { since, step: 60 * step, recipe });
  const { data, error } = query("yield", path, [last?.id, Math.floor(minutes / step)], loadPeriods);
  return h(
    "section.panel.stack",
    { id: "shift", "aria-label": "This shift" },
    h("div.heading", h("h2", "This shift"), button("button.quiet", "New shift", startShift)),
    error ? h("p.hint", error.message) : data && [figures(data), chart(data.periods)],
    h("div.heading.hint", h("span", `Since ${moment(since, "short")}`), h("span", `${step} min a bar`)),
  );
}

function figures({ periods, noun }) {
  const [pass, fail, fault, none] = KINDS.map((kind) =>
    periods.reduce((sum, period) => sum + period[kind], 0),
  );
  const judged = pass + fail + fault;
  if (!judged) return h("p.figure", h("b", none.toLocaleString("en")), none === 1 ? noun : `${noun}s`);
  const tally = (number, kind) =>
    h("span.tag", { "--colour": `var(--${kind})` }, `${number.toLocaleString("en")} ${kind}`);
  const share = Math.floor((1000 * pass) / judged) / 10; // rounding up could hide a reject
  return [
    h("p.figure", h("b", `${share}%`), `yield of ${count(judged, noun)}`),
    h("div.row.wrap.legend", tally(pass, "pass"), tally(fail, "fail"), tally(fault, "fault")),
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
