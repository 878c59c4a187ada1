// A card for each class, with its examples and the buttons that add more.

import { classPath } from "../api.js";
import { changeExamples, changeSettings, rememberChanges } from "../changes.js";
import { byId, count, element, focusKey, onSubmit, render } from "../dom.js";
import { digitFor, inPageOrder, keyHint, tag, thumbnail } from "../parts.js";
import { examplesOf, labels, state } from "../state.js";
import { acceptDrops, pickFiles, upload } from "../uploads.js";
import { editClass, editExample, ROLES } from "./editors.js";
import { cameraNumber } from "./stage.js";

const MAX_THUMBNAILS = 15;

const unfolded = new Set();
let drafts = []; // classes that have a name and no example, which only this page knows of

const sameName = (first) => (second) => first.toLowerCase() === second.toLowerCase();

/** A class that has a role gets a card even with no examples, so that it can be filled or let go. */
function cardLabels() {
  const roleHolders = Object.keys(ROLES).flatMap((role) => state.status.settings[role] ?? []);
  return [...new Set([...labels(), ...roleHolders, ...drafts])];
}

export function setUpClasses() {
  byId("new-class").onsubmit = onSubmit((fields, form) => {
    const typed = fields.label.trim().normalize();
    if (!typed) return;
    const known = cardLabels().find(sameName(typed));
    if (!known) drafts.push(typed);
    form.reset();
    showClasses();
    focusKey(byId("classes"), `add ${known ?? typed}`);
    focusKey(byId("classes"), `capture ${known ?? typed}`);
    document.activeElement.scrollIntoView({ block: "nearest" });
  });
}

export function showClasses() {
  drafts = drafts.filter((draft) => !labels().some(sameName(draft)));
  render(byId("classes"), inPageOrder(cardLabels()).map(card));
  byId("next-step").hidden = state.status.ready;
  byId("next-step").textContent = nextStep();
}

function nextStep() {
  const { normal } = state.status.settings;
  if (normal !== null) return `Give ${normal} some examples of good parts. Ten is a good start.`;
  if (state.classes.length)
    return "Teach a second class. Or, to find defects, edit this one and mark it as good parts.";
  return "Name a class, then give it a few examples. Five of each is a good start.";
}

function card(label, index) {
  const examples = examplesOf(label);
  const role = Object.keys(ROLES).find((name) => state.status.settings[name] === label);
  const add = (files) => addFiles(label, files);
  const title = element(
    "h2",
    {},
    tag(label),
    element("span.badge", { title: count(examples.length, "example") }, examples.length),
    role && element("span.badge.good", {}, ROLES[role]),
  );
  const buttons = [
    state.status.cameras.length > 0 && captureButton(label, digitFor(index)),
    button(label, "Add", `Add images to ${label}`, () => pickFiles(add)),
    examples.length
      ? button(label, "Edit", `Edit ${label}`, () => editClass(label, role))
      : button(label, "Remove", `Remove ${label}`, () => removeEmpty(label, role)),
  ];
  const body = examples.length ? strip(label, examples) : element("p.dashed", {}, "Drop images here");
  const header = element("div.row.wrap", {}, title, element("div.row", {}, buttons));
  return acceptDrops(element("article.panel.stack.class-card", { "aria-label": label }, header, body), add);
}

function button(label, text, description, onclick) {
  const key = `${text.toLowerCase()} ${label}`;
  return element("button", { "data-key": key, "aria-label": description, onclick }, text);
}

function captureButton(label, digit) {
  const capture = () =>
    changeExamples(`Added a frame to ${label}`, "POST", `cameras/${cameraNumber()}/capture`, { label });
  const node = button(label, "Capture", `Capture into ${label}`, capture);
  node.classList.add("suggested");
  node.ariaKeyShortcuts = digit;
  if (digit) node.append(keyHint(digit));
  return node;
}

function strip(label, examples) {
  const shown = unfolded.has(label) ? examples : examples.slice(-MAX_THUMBNAILS);
  const unfold = () => {
    unfolded.add(label);
    showClasses();
  };
  const hidden = examples.length - shown.length;
  const more = element(
    "button.more",
    { "aria-label": `Show all of ${label}`, onclick: unfold },
    `+${hidden}`,
  );
  return element("div.strip", {}, hidden > 0 && more, shown.map(exampleButton));
}

function exampleButton(example) {
  const attributes = { "data-key": example.id, title: example.name, onclick: () => editExample(example) };
  return element("button.thumbnail", attributes, thumbnail(`examples/${example.id}`, example.name));
}

function addFiles(label, files) {
  return upload(`${classPath(label)}/examples`, files, (answers, added) =>
    rememberChanges(`Added ${count(added, "image")} to ${label}`, answers),
  );
}

async function removeEmpty(label, role) {
  drafts = drafts.filter((draft) => draft !== label);
  if (role) await changeSettings(`Removed the class ${label}`, { [role]: null });
  showClasses();
}
