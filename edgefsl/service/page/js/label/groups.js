// Groups of alike images, to be named. Only the images that are shown, and not struck out, become examples.

import { get } from "../api.js";
import { change, outbox } from "../changes.js";
import { focusSoon, h } from "../dom.js";
import { count } from "../format.js";
import { moveByArrows } from "../input.js";
import { badge, button, invitation, nameField, notice, submit, tag, thumbnail } from "../parts.js";
import { labels, query, QUERY_TIMEOUT_MS, store } from "../store.js";

const typed = new Map(); // by the id of a group's most typical image
const struckOut = new Set();
let regroupings = 0;
let strayedAt = null; // the version at which an undo last freed images that are in no group

/** With no classes yet every group is of a new kind, which is not worth saying. */
async function loadGroups(path) {
  const groups = await get(path, { timeout: QUERY_TIMEOUT_MS });
  return groups.map((group) => ({ ...group, isNewKind: group.label === null && store.examples.size > 0 }));
}

/**
 * The groups are not made again after each name, since cards would move under the pointer. What each card
 * says comes from its images' present labels, so it follows undo, renames and other tabs.
 */
export function groupsView(onDone) {
  const { version, unlabelled_revision: revision, file } = store.status;
  const images = query("labels", "unlabelled/labels", [version, revision]);
  const groups = query("groups", "unlabelled/groups", [revision, file, regroupings], loadGroups);
  const error = images.error ?? groups.error;
  if (!groups.isCurrent || !images.latest)
    return error ? notice(error.message, "bad") : invitation("Grouping…");

  const known = new Map(images.data.map((image) => [image.id, image]));
  const grouped = new Set(groups.data.flatMap((group) => group.images));
  const hasStrays = images.data.some(({ id, label }) => label === null && !grouped.has(id));
  if (images.isCurrent && hasStrays && strayedAt !== version)
    [strayedAt, regroupings] = [version, regroupings + 1];
  if (!groups.data.length) return invitation("Every image has a label");

  const cards = groups.data.map((group, index) => card(group, index, known));
  return h(
    "div.stack",
    h("p.hint", "Name each group that shows one kind of thing. Click an image to leave it out."),
    h("div.groups", cards),
    h(
      "datalist",
      { id: "labels" },
      labels().map((value) => h("option", { value })),
    ),
    h(
      "div.row.wrap",
      button("button.primary", "Go on to the questions", onDone, { id: "groups-done" }),
      button("button", "Group the rest again", () => (regroupings += 1)),
    ),
  );
}

function card({ label: resembled, isNewKind, members, images }, index, known) {
  const labelOf = (id) => known.get(id)?.label ?? null;
  const key = members[0].id;
  const names = [...new Set(members.map(({ id }) => labelOf(id)))].filter((name) => name !== null);
  const chosen = members.map(({ id }) => id).filter((id) => labelOf(id) === null && !struckOut.has(id));
  const isNamed = names.length > 0 && !chosen.length;
  const isPending = [...outbox].some(({ group }) => group === key);
  const isNew = isNewKind && images.every((id) => labelOf(id) === null);
  const value = typed.get(key) ?? (resembled === null ? "" : (known.get(key)?.guess ?? ""));

  async function name({ target }) {
    if ([...outbox].some(({ group }) => group === key)) return;
    const label = target.elements.label.value;
    await change("POST", "unlabelled/labels", { json: { images: chosen, label }, group: key, label });
    typed.delete(key);
    const isStillHere =
      target.contains(document.activeElement) || document.activeElement.matches(".thumbnail");
    if (isStillHere) focusSoon(`.group:nth-child(n + ${index + 2}) input, #groups-done`);
  }

  const member = ({ id, name: title }, place) => {
    const toggle = () => struckOut.delete(id) || struckOut.add(id);
    const states = {
      "aria-pressed": !struckOut.has(id),
      isOff: labelOf(id) !== null,
      tabindex: place ? -1 : null,
    };
    return button("button.thumbnail", thumbnail(`unlabelled/${id}`, title), toggle, {
      key: id,
      title,
      ...states,
    });
  };
  const oninput = ({ target }) => typed.set(key, target.value);
  const field = {
    name: "label",
    list: "labels",
    placeholder: "What are these?",
    "aria-label": "Class",
    value,
    oninput,
  };
  return h(
    "form.panel.stack.group",
    { key, "aria-label": `Group ${index + 1}`, class: isNamed && "named", onsubmit: name },
    h("div.row", h("h2", count(images.length, "image")), isNew && badge("new kind", "fault")),
    h("div.members", { onkeydown: moveByArrows }, members.map(member)),
    isNamed
      ? h(
          "div.row.wrap.names",
          { key: "names" },
          "Named",
          names.map((label) => tag(label)),
        )
      : h(
          "div.row",
          nameField({}, field),
          submit(isPending ? "Learning…" : "Name", { isOff: isPending || !chosen.length }),
        ),
  );
}
