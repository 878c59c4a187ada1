// The dialogs that edit one example or one class. Nothing is saved until a button says so.

import { address } from "../api.js";
import { change } from "../changes.js";
import { choose, closeDialog, closingAfter, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { button, nameField, notice, submit, tag, thumbnail } from "../parts.js";
import { examplesOf, labels, store } from "../store.js";

/** What a class can stand for, by the name of its setting. */
export const ROLES = {
  none: { text: "An ordinary class" },
  normal: { text: "Good parts: whatever differs from them fails", badge: "good parts" },
  idle: { text: "The empty scene: objects are found against it", badge: "empty scene" },
};

export function roleOf(label) {
  if (label === store.status.normal) return "normal";
  return label === store.status.settings.idle ? "idle" : "none";
}

export function editExample(id) {
  const path = `examples/${id}`;
  openDialog("An example", () => {
    const example = [...store.examples.values()].flat().find((one) => one.id === id);
    if (!example) return null;
    const moveButton = (label) => {
      const move = closingAfter(() => change("PATCH", path, { json: { label } }));
      return button("button", tag(label), move, { key: label, "aria-label": `Move to ${label}` });
    };
    const others = labels().filter((label) => label !== example.label);
    const leftOut =
      "It is unlike every other good part, so it is left out. A second one like it brings it in";
    return [
      h(
        "figure",
        thumbnail(path, "", { side: 640 }),
        h("figcaption", tag(example.label), ` · ${example.name}`),
      ),
      store.status.left_out.includes(id) && notice(leftOut, "warn"),
      others.length > 0 && h("div.row.wrap", "Move to", others.map(moveButton)),
      h(
        "div.row",
        button(
          "button.danger",
          "Remove",
          closingAfter(() => change("DELETE", path)),
        ),
      ),
    ];
  });
}

export function editClass(label) {
  const path = address("class", { label });
  const draft = { name: label, role: null }; // null leaves the role as it is
  openDialog("Edit the class", () => {
    if (!labels().includes(label)) return null;
    const role = draft.role ?? roleOf(label);
    const roleChoice = ([value, { text }]) => {
      const onchange = () => (draft.role = value);
      return h(
        "label.switch",
        h("input", { type: "radio", name: "role", checked: value === role, onchange }),
        text,
      );
    };
    const size = examplesOf(label).length;
    const remove = closingAfter(() => change("DELETE", path));
    return h(
      "form.stack",
      { onsubmit: closingAfter(() => saveClass(label, draft)) },
      nameField(draft, { "aria-label": "Name", autofocus: true }),
      h("fieldset.stack", h("legend", "It stands for"), Object.entries(ROLES).map(roleChoice)),
      notice(consequence(label, role), "warn"),
      h(
        "div.heading",
        button("button.danger", size ? `Remove, with ${count(size, "example")}` : "Remove", remove),
        h("div.row", button("button", "Cancel", closeDialog), submit("Save")),
      ),
    );
  });
}

/** What else a new role would change. */
function consequence(label, role) {
  if (role === roleOf(label)) return null;
  if (roleOf(label) === "normal")
    return "With no class of good parts, nothing is inspected: no part passes or fails";
  const holder = labels().find((other) => role !== "none" && roleOf(other) === role);
  return holder && `${holder} stands for that now, and would become an ordinary class`;
}

async function saveClass(label, { name, role }) {
  const save = (merge) =>
    change("PATCH", address("class", { label }), { json: { label: name, role, merge } });
  if (name === label && !role) return;
  try {
    await save(false);
  } catch (error) {
    if (error.choice !== "merge") throw error;
    const examples = count(examplesOf(label).length, "example");
    const text = `There is a class named ${name} already. Merging gives it the ${examples} of ${label}.`;
    await save(await choose("Merge the two classes?", text, [[true, `Merge ${label} into ${name}`]]));
  }
}
