// One result from the log: its card, and the dialog that shows it large and teaches it.

import { change, outbox } from "./changes.js";
import { closingAfter, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { moment, sentence } from "./format.js";
import { frame, objectBox, over } from "./frame.js";
import {
  badge,
  button,
  checkbox,
  nameField,
  picture,
  score,
  submit,
  tag,
  thumbnail,
  verdictBadge,
} from "./parts.js";
import { labels, query, store } from "./store.js";

export const hasSeveralObjects = ({ objects }) => objects?.length > 1;

export function teachResult({ id }, label, region) {
  return change("POST", `events/${id}/label`, { json: { label, region }, label, result: id });
}

export function resultHeading(result) {
  const isPending = [...outbox].some((pending) => pending.result === result.id);
  const mark = isPending ? badge("learning…") : result.taught !== null && badge("taught", "pass");
  return [
    h("h3", tag(result.class, result)),
    h("div.row.wrap", verdictBadge(result), badge(score(result)), mark),
  ];
}

export function resultTime({ captured }) {
  return h("time.hint", { datetime: captured }, moment(captured));
}

/** The result's image, as a button that opens it. */
export function resultImage(result) {
  if (!result.has_image) return h("p.no-image", "No image was kept");
  const image = picture(`events/${result.id}/thumbnail`, "");
  const name = { "aria-label": `Open the result of ${moment(result.captured)}` };
  return button("button.thumbnail.whole", image, () => openResult(result.id), name);
}

export function nearestExample({ nearest }, side) {
  if (!nearest) return null;
  const image = thumbnail(`examples/${nearest.id}`, `The nearest example, ${nearest.name}`, { side });
  return h("figure", image, h("figcaption", "Nearest: ", tag(nearest.label)));
}

const frameLink = (id) => h("a", { href: `events/${id}/image`, target: "_blank" }, "Open the whole frame");

/** The frame with a button on each object. The one that gave the answer is chosen at first. */
function objectChoice({ id, size, objects, region, name }, draft) {
  draft.object ??= { region, name };
  const pick = (object) => Object.assign(draft, { object, isWhole: false });
  const layers = [
    !draft.isWhole && h("div.box.roi", over(draft.object.region, size)),
    objects.flatMap(({ boxes }) => boxes).map((box) => h("div.box.defect", over(box, size))),
    objects.map((object, index) => objectBox(object, index, size, pick)),
  ];
  return [
    h("div.stage", frame({ image: `events/${id}/image`, size }, layers, { id: null })),
    h("div.heading.hint", "Click a box to choose it.", frameLink(id)),
    name && checkbox("Teach every region alike", Boolean(draft.isWhole), (isOn) => (draft.isWhole = isOn)),
  ];
}

export function openResult(id) {
  const draft = {};
  openDialog("A result", () => {
    const { data: result, error } = query("open result", `review/results/${id}`, store.status.version);
    if (result?.id !== id) return h("p.hint", error?.message ?? "Loading…");
    const choice = result.size && objectChoice(result, draft);
    const object = draft.isWhole ? null : draft.object;
    const subject = choice ? (object ? (object.name ?? "that object") : "every region") : "it";
    const teach = (label) => closingAfter(() => teachResult(result, label ?? draft.name, object?.region));
    return [
      h("div.row.wrap", resultHeading(result), resultTime(result)),
      result.reason && h("p", sentence(result.reason)),
      result.serial && h("p", `Serial ${result.serial}`),
      choice ??
        h(
          "div.pair.wide",
          h("figure", picture(`events/${id}/thumbnail`, "What was judged"), h("figcaption", frameLink(id))),
          nearestExample(result, 480),
        ),
      h("h3", `Teach ${subject} as`),
      h(
        "div.row.wrap",
        labels().map((label) => button("button", tag(label), teach(label), { key: label })),
      ),
      h(
        "form.row",
        { onsubmit: teach() },
        nameField(draft, { placeholder: "A new class", "aria-label": "A new class" }),
        submit("Teach"),
      ),
    ];
  });
}
