// The first minutes: which job the station is to do, and then what it still needs for it.

import { focusSoon, h } from "../dom.js";
import { button, notice } from "../parts.js";
import { examplesOf, labels, store } from "../store.js";
import { addClass } from "./classes.js";

const ENOUGH = { kind: 5, good: 10, empty: 1 };

let isSorting = false; // the one job that starts with no class

const JOBS = [
  ["Sort kinds", "Say which kind of thing an image shows.", startSorting],
  ["Find objects", "Find, count and name each object in a scene.", () => addClass("empty", "idle")],
  ["Inspect parts", "Pass good parts, and fail anything else.", () => addClass("good", "normal")],
];

function startSorting() {
  isSorting = true;
  focusSoon("#new-class");
}

export function guide() {
  const jobButton = ([title, text, start]) =>
    button("button.choice.job", [h("b", title), h("span.hint", text)], start);
  if (!labels().length && !isSorting) {
    return h(
      "section.panel.stack",
      { id: "guide" },
      h("h1", "What should this station do?"),
      JOBS.map(jobButton),
    );
  }
  const all = steps();
  const next = all.find(({ have, need }) => have < need);
  const item = (step) =>
    h(
      "li",
      { class: step.have >= step.need && "done", "aria-current": step === next ? "step" : null },
      h("div", h("b", step.title), step === next && h("p.hint", step.hint)),
      h("span.badge", `${Math.min(step.have, step.need)} of ${step.need}`),
    );
  return next && h("ol.panel.steps", { id: "guide", "aria-label": "Steps" }, all.map(item));
}

/** With what a taught station still lacks, which the header leaves to this view. */
export function warnings() {
  const { doubt, notes, healthy, reasons } = store.status;
  const lacks = healthy && store.examples.size > 0 ? reasons : [];
  return h(
    "div.stack",
    { id: "warnings" },
    [...new Set([...lacks, doubt, ...notes])].map((text) => notice(text, "warn")),
  );
}

/** What the job needs, which follows from the roles that the classes have. */
function steps() {
  const { normal, settings, cameras } = store.status;
  const { idle } = settings;
  const how = cameras.length
    ? "press Capture, or drop photos on the class"
    : "drop photos on the class, or press Add";
  const fill = (label, need, title, hint) => ({ title, hint, need, have: examplesOf(label).length });
  const empty =
    idle === null ? [] : fill(idle, ENOUGH.empty, "Show the empty scene", `Clear the scene, and ${how}.`);
  if (normal !== null) {
    const hint = `Use a different part each time, and ${how}. Defects need no examples.`;
    return [empty, fill(normal, ENOUGH.good, "Show good parts", hint)].flat();
  }
  const kinds = labels().filter((label) => label !== idle);
  const fewest = kinds.toSorted((first, second) => examplesOf(first).length - examplesOf(second).length)[0];
  const naming = {
    title: "Name the kinds",
    hint:
      idle === null
        ? "Add a class for each, below."
        : "Put an object in view and click its box, or add a class below.",
    have: kinds.length,
    need: idle === null ? 2 : 1,
  };
  const showing =
    idle === null ? `Vary the pose and the light, and ${how}.` : `Click its box in the image, or ${how}.`;
  return [
    empty,
    naming,
    fill(fewest, ENOUGH.kind, "Show examples of each", `${fewest} has the fewest. ${showing}`),
  ].flat();
}
