// The empty scene, finding objects against it, and how many there must be.

import { changeSettings, outbox } from "../changes.js";
import { h } from "../dom.js";
import { button, checkbox } from "../parts.js";
import { labels, store } from "../store.js";
import { addClass } from "./classes.js";

let typedCount = null;

export function scenePanel() {
  if (!labels().length) return null;
  const { finds, has_regions: hasRegions, settings } = store.status;
  const canCount = finds || (hasRegions && settings.idle !== null);
  const find = [...outbox].findLast(({ json }) => json?.find !== undefined)?.json.find ?? settings.find;
  return h(
    "section.panel.stack",
    { "aria-label": "The scene" },
    h("h2", "The scene"),
    settings.idle === null
      ? [
          h("p.hint", "Once it knows the empty scene, the station finds, follows and counts each object."),
          h(
            "div.row",
            button("button", "Add the empty scene", () => addClass(freeName("empty"), "idle")),
          ),
        ]
      : hasRegions
        ? h("p.hint", "Each region is judged on its own, so objects are not searched for.")
        : checkbox("Find each object against the empty scene", find, (isOn) =>
            changeSettings({ find: isOn }),
          ),
    (canCount || settings.expect !== null) && countForm(settings.expect),
    !canCount &&
      typeof settings.expect === "number" &&
      h("p.hint", "Counting needs objects found against the empty scene. Or clear the number."),
  );
}

const freeName = (name) =>
  labels().some((label) => label.toLowerCase() === name) ? freeName(`${name} scene`) : name;

function countForm(expect) {
  if (expect !== null && typeof expect === "object") {
    const counts = Object.entries(expect).map(([label, number]) => `${number} ${label}`);
    const clear = button("button", "Expect any number", () => changeSettings({ expect: null }));
    return h("div.heading", h("p", `It passes only with ${counts.join(", ")}.`), clear);
  }
  const value = typedCount ?? String(expect ?? "");
  const oninput = ({ target }) => (typedCount = target.value);
  const save = async () => {
    await changeSettings({ expect: value === "" ? null : Number(value) });
    typedCount = null;
  };
  const field = h("input", { type: "number", min: 0, placeholder: "any", value, oninput });
  return h(
    "form.row.wrap",
    { onsubmit: save },
    h("label.switch", "Objects that must be there", field),
    button("button", "Set", null, { type: "submit", isOff: value === String(expect ?? "") }),
  );
}
