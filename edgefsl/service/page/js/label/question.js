// One question at a time, about the image whose label would teach the most.

import { request } from "../api.js";
import { change, outbox } from "../changes.js";
import { h } from "../dom.js";
import { hasBeenSeen } from "../input.js";
import { button, invitation, nameField, notice, shortcutOf, tag, thumbnail } from "../parts.js";
import { examplesOf, labels, query, QUERY_TIMEOUT_MS, store } from "../store.js";

const skipped = new Set();
const draft = {};
let loadedImage = null;

const isAnswered = (id) => [...outbox].some(({ question }) => question === id);

export function questionView() {
  const { version, unlabelled_revision: revision } = store.status;
  const load = (path) => request("POST", path, { json: { skip: [...skipped] }, timeout: QUERY_TIMEOUT_MS });
  const { data, error, isCurrent } = query(
    "question",
    "unlabelled/question",
    [version, revision, [...skipped]],
    load,
  );
  if (data === undefined) return notice(error?.message, "bad");
  if (data === null) {
    const again = skipped.size > 0 && button("button", "Ask about the skipped ones", () => skipped.clear());
    return h(
      "div.panel.finished",
      invitation("No questions are left", "Get the labels with the button above."),
      again,
    );
  }

  const { id, name, guess } = data;
  const isOff = !(hasBeenSeen("question", loadedImage) && loadedImage === id && isCurrent) || isAnswered(id);
  const answer = async (label) => {
    if (isAnswered(id)) return;
    await change("POST", "unlabelled/labels", { json: { images: [id], label }, question: id, label });
    if (label === draft.name) draft.name = "";
  };
  const answerButton = (label) => {
    const [example] = examplesOf(label);
    const content = [example ? thumbnail(`examples/${example.id}`, "") : h("i"), tag(label)];
    const attributes = { key: label, shortcut: shortcutOf(label), isOff };
    return button(label === guess ? "button.suggested" : "button", content, () => answer(label), attributes);
  };
  const image = thumbnail(`unlabelled/${id}`, name, {
    side: 640,
    loading: null,
    onload: () => (loadedImage = id),
  });
  return h(
    "div.panel.question",
    { id: "question" },
    h("figure", image, h("figcaption", name)),
    h(
      "div.stack",
      h("h2", "What is this?"),
      h("p.hint", "Of all the images, this one's label would teach the most. Stop whenever you like."),
      h("div.answers", labels().map(answerButton)),
      h(
        "form.row.wrap",
        { onsubmit: () => answer(draft.name) },
        nameField(draft, { placeholder: "Something else", "aria-label": "A new class" }),
        button("button", "Add class", null, { type: "submit", isOff }),
        button("button", "Skip", () => skipped.add(id), { shortcut: "S", isOff: !hasBeenSeen("skip", id) }),
      ),
      notice(error?.message, "bad"),
    ),
  );
}
