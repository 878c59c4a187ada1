// Groups of alike images, to be named. Only the images that are shown, and not struck out, become examples.

import { get } from "../api.js";
import { changeExamples } from "../changes.js";
import { byId, count, element, onSubmit, render } from "../dom.js";
import { thumbnail } from "../parts.js";
import { state } from "../state.js";

let shown = null;

/** Show the groups. `onDone` is called once every one of them is named. */
export async function showGroups(onDone) {
  const groups = await get("unlabelled/groups");
  const latest = JSON.stringify([groups, state.status.revision]);
  if (latest === shown) return; // keeps what the user has typed and struck out
  shown = latest;
  const hint = "Name each group that shows one kind of thing. Click an image to leave it out.";
  render(
    byId("groups"),
    element("p.notice", {}, groups.length ? hint : "Every image has a label."),
    groups.map((group, index) => card(group, index, onDone)),
  );
}

function card({ size, label, members }, index, onDone) {
  const chosen = new Set(members.map(({ id }) => id));
  const isNew = label === null && state.classes.length > 0;

  // The other cards stay as they are, so that nothing moves under the pointer and no typing is lost.
  async function name(fields, form) {
    const body = { images: [...chosen], label: fields.label };
    const description = `Added ${count(chosen.size, "image")} to ${fields.label}`;
    await changeExamples(description, "POST", "unlabelled/labels", body, () => (form.hidden = false));
    form.hidden = true;
    const waiting = [...byId("groups").querySelectorAll("form:not([hidden])")];
    const next = waiting.find(
      (other) => form.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING,
    );
    if (waiting.length) (next ?? waiting[0]).elements.label.focus();
    else await onDone();
  }

  const field = { name: "label", value: label, list: "labels", maxlength: 100, required: true };
  return element(
    "form.panel.stack.group",
    { "aria-label": `Group ${index + 1}`, autocomplete: "off", onsubmit: onSubmit(name) },
    element(
      "div.row",
      {},
      element("h2", {}, count(size, "image")),
      isNew && element("span.badge.warn", {}, "new kind"),
    ),
    element(
      "div.members",
      {},
      members.map((member) => memberButton(member, chosen)),
    ),
    element(
      "div.row",
      {},
      element("input", { ...field, placeholder: "What are these?", "aria-label": "Class" }),
      element("button.primary", {}, "Name"),
    ),
  );
}

function memberButton({ id, name }, chosen) {
  const toggle = ({ currentTarget }) => {
    if (!chosen.delete(id)) chosen.add(id);
    currentTarget.ariaPressed = chosen.has(id);
  };
  const attributes = { type: "button", title: name, "aria-pressed": "true", onclick: toggle };
  return element("button.thumbnail", attributes, thumbnail(`unlabelled/${id}`, name));
}
