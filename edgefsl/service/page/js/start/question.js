// One question at a time, about the image whose label would teach the most.

import { request } from "../api.js";
import { changeExamples } from "../changes.js";
import { byId, element, onSubmit, render } from "../dom.js";
import { digitFor, inPageOrder, keyHint, tag, thumbnail } from "../parts.js";
import { examplesOf, labels } from "../state.js";

const skipped = [];

export async function showQuestion() {
  ask(await request("POST", "unlabelled/question", { skip: skipped }));
}

function ask(question) {
  if (!question) {
    render(byId("question"), element("div.invitation", {}, element("h2", {}, "No questions are left")));
    return;
  }
  const { id, name, guess } = question;
  let isAnswered = false; // a double click must not change the answer

  async function answer(label) {
    if (isAnswered) return;
    isAnswered = true;
    const body = { images: [id], label };
    const askAgain = () => ask(question);
    await changeExamples(`Added an image to ${label}`, "POST", "unlabelled/labels", body, askAgain).finally(
      showQuestion,
    );
  }

  function skip() {
    skipped.push(id);
    return showQuestion();
  }

  const field = { name: "label", maxlength: 100, autocomplete: "off", required: true };
  const otherClass = element(
    "form.row",
    { onsubmit: onSubmit(({ label }) => answer(label)) },
    element("input", { ...field, placeholder: "Something else", "aria-label": "A new class" }),
    element("button", {}, "Add class"),
    element(
      "button",
      { type: "button", "data-key": "skip", "aria-keyshortcuts": "S", onclick: skip },
      "Skip",
      keyHint("S"),
    ),
  );
  const answers = inPageOrder(labels()).map((label, index) =>
    answerButton(label, digitFor(index), guess, answer),
  );
  render(
    byId("question"),
    element("figure", {}, thumbnail(`unlabelled/${id}`, name, 640), element("figcaption", {}, name)),
    element(
      "div.stack",
      {},
      element("h2", {}, "What is this?"),
      element(
        "p.hint",
        {},
        "Of all the images, this one's label would teach the most. Stop whenever you like.",
      ),
      element("div.answers", {}, answers),
      otherClass,
    ),
  );
}

function answerButton(label, digit, guess, answer) {
  return element(
    label === guess ? "button.suggested" : "button",
    { "data-key": `answer ${label}`, "aria-keyshortcuts": digit, onclick: () => answer(label) },
    thumbnail(`examples/${examplesOf(label)[0].id}`, ""),
    tag(label),
    keyHint(digit),
  );
}
