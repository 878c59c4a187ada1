// The dialogs that edit one example or one class.

import { classPath } from "../api.js";
import { changeExamples, changeSettings } from "../changes.js";
import { byId, element, onSubmit, render } from "../dom.js";
import { tag, thumbnail } from "../parts.js";
import { labels } from "../state.js";

/** What a class can stand for, by the name of its setting. */
export const ROLES = { normal: "good parts", idle: "empty scene" };

const ROLE_HINTS = {
  "": "An ordinary class",
  normal: "Good parts: find and show what differs from them",
  idle: "The empty scene: give one event for each part",
};

export function editExample({ id, name, label }) {
  const path = `examples/${id}`;
  const moveButton = (target) => {
    const move = () => changeExamples(`Moved an example to ${target}`, "PATCH", path, { label: target });
    return element("button", { "aria-label": `Move to ${target}`, onclick: closing(move) }, tag(target));
  };
  const others = labels().filter((other) => other !== label);
  open(
    `An example of ${label}`,
    [
      element("figure", {}, thumbnail(path, "", 480), element("figcaption.hint", {}, name)),
      others.length > 0 && element("div.row.wrap", {}, "Move to", others.map(moveButton)),
    ],
    () => changeExamples(`Removed an example of ${label}`, "DELETE", path),
  );
}

export function editClass(label, role = "") {
  const rename = (fields) =>
    changeExamples(`Renamed ${label} to ${fields.label}`, "PATCH", classPath(label), fields);
  const roleChoice = ([value, hint]) => {
    const onchange = async () => {
      await changeSettings(
        `${label}: ${ROLES[value] ?? "an ordinary class"}`,
        roleSettings(label, role, value),
      );
      role = value;
    };
    const radio = element("input", { type: "radio", name: "role", checked: value === role, onchange });
    return element("label.switch", {}, radio, hint);
  };
  const name = element("input", { name: "label", value: label, "aria-label": "Name", maxlength: 100 });
  open(
    `The class ${label}`,
    [
      element("form.row", { onsubmit: onSubmit(closing(rename)) }, name, element("button", {}, "Rename")),
      Object.entries(ROLE_HINTS).map(roleChoice),
    ],
    () => changeExamples(`Removed the class ${label}`, "DELETE", classPath(label)),
  );
}

function roleSettings(label, oldRole, newRole) {
  const settings = {};
  if (oldRole) settings[oldRole] = null;
  if (newRole) settings[newRole] = label;
  return settings;
}

function open(title, body, remove) {
  const buttons = element(
    "div.heading",
    {},
    element("button.danger", { onclick: closing(remove) }, "Remove"),
    element("button.primary", { onclick: () => byId("editor").close() }, "Done"),
  );
  render(
    byId("editor"),
    element("div.stack", {}, element("h2", { id: "editor-title" }, title), body, buttons),
  );
  byId("editor").showModal();
}

function closing(action) {
  return (argument) => {
    byId("editor").close();
    return action(argument);
  };
}
