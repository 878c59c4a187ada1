// A card for each class, with its examples and the buttons that add more.

import { change, outbox } from "../changes.js";
import { focusSoon, h } from "../dom.js";
import { dropTarget, pickFiles } from "../files.js";
import { count } from "../format.js";
import { moveByArrows } from "../input.js";
import { badge, button, nameField, shortcutOf, submit, tag, thumbnail } from "../parts.js";
import { examplesOf, labels, store } from "../store.js";
import { capture } from "./capture.js";
import { editClass, editExample, roleOf, ROLES } from "./editors.js";
import { addFolders, addTo } from "./uploads.js";

const MAX_THUMBNAILS = 15;

const draft = {};
const unfolded = new Set();

/** Make a class with no examples. The focus never leaves a field, or the next name's letters would be keys. */
export async function addClass(label, role) {
  const answer = await change("POST", "classes", { json: { label, role } });
  if (document.activeElement.matches("input")) return;
  focusSoon(`.class-card[aria-label="${CSS.escape(answer.label)}"] button`);
}

async function addTypedClass() {
  const label = draft.name;
  if (!label) return;
  draft.name = ""; // the next name can be typed at once
  try {
    await addClass(label);
  } catch (error) {
    draft.name ||= label;
    throw error;
  }
}

export function newClassForm() {
  const pickFolder = () => pickFiles(addFolders, { isFolder: true });
  return h(
    "form.row.wrap",
    { onsubmit: addTypedClass },
    nameField(draft, {
      id: "new-class",
      placeholder: "Name a new class",
      "aria-label": "Name of a new class",
    }),
    submit("Add class"),
    button("button.with-mouse", "Add folder", pickFolder, {
      title: "A folder of photos, or a folder of class folders",
    }),
  );
}

export const classCards = (view) => labels().map((label) => card(label, view));

function card(label, view) {
  const examples = examplesOf(label);
  const pending = pendingImages(label);
  const add = (files) => addTo(label, files);
  const captureAttributes = {
    shortcut: shortcutOf(label),
    isOff: view?.isStale,
    "aria-label": `Capture into ${label}`,
  };
  const title = h(
    "h2",
    tag(label),
    h("span.badge", { title: count(examples.length, "example") }, examples.length),
    roleOf(label) === "none"
      ? store.status.inspecting && badge("defect", "fail")
      : badge(ROLES[roleOf(label)].badge, "pass"),
    pending.length > 0 && badge(`learning ${pending.length}…`, "fault"),
  );
  const buttons = h(
    "div.row",
    view && button("button.suggested", "Capture", () => capture(view, label), captureAttributes),
    button("button", "Add", () => pickFiles(add), { "aria-label": `Add images to ${label}` }),
    button("button", "Edit", () => editClass(label), { "aria-label": `Edit ${label}` }),
  );
  return h(
    "article.panel.stack.class-card",
    { key: label, "aria-label": label, ...dropTarget(add) },
    h("div.heading", title, buttons),
    examples.length + pending.length ? strip(label, examples, pending) : h("p.dashed", "Drop photos here"),
  );
}

/** An image, or null, for each example that is on its way into a class, from this tab or any other client. */
function pendingImages(label) {
  const { pending } = store.status;
  const own = [...outbox];
  const others = pending.filter(({ change: id }) => !own.some((one) => one.id === id));
  return [...others, ...own].filter((one) => one.label === label).flatMap(({ images }) => images ?? [null]);
}

function strip(label, examples, pending) {
  const isLeftOut = ({ id }) => store.status.left_out.includes(id);
  const isShown = (example, index) =>
    unfolded.has(label) || isLeftOut(example) || index >= examples.length - MAX_THUMBNAILS;
  const shown = examples.filter(isShown);
  const hidden = examples.length - shown.length;
  const exampleButton = (example, index) => {
    const attributes = { key: example.id, title: example.name, tabindex: index || hidden ? -1 : null };
    const content = [
      thumbnail(`examples/${example.id}`, example.name),
      isLeftOut(example) && h("small", "left out"),
    ];
    const selector = isLeftOut(example) ? "button.thumbnail.left-out" : "button.thumbnail";
    return button(selector, content, () => editExample(example.id), attributes);
  };
  const placeholder = (image, index) =>
    h(
      "div.thumbnail.pending",
      { key: `pending ${index}` },
      image && h("img", { src: image, alt: "Being learnt" }),
    );
  return h(
    "div.strip",
    { onkeydown: moveByArrows },
    hidden > 0 &&
      button("button.more", `+${hidden}`, () => unfolded.add(label), {
        "aria-label": `Show all of ${label}`,
      }),
    shown.map(exampleButton),
    pending.slice(-MAX_THUMBNAILS).map(placeholder),
  );
}
