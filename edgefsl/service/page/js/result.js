// One result from the log: its card, and the dialog that shows it large and teaches it.

import { change, outbox } from "./changes.js";
import { closingAfter, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { moment, sentence } from "./format.js";
import { badge, button, nameField, picture, score, submit, tag, thumbnail, verdictBadge } from "./parts.js";
import { labels, query, store } from "./store.js";

export function teachResult({ id }, label) {
  return change("POST", `events/${id}/label`, { json: { label }, label, result: id });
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

export function openResult(id) {
  const draft = {};
  openDialog("A result", () => {
    const { data: result, error } = query("open result", `review/results/${id}`, store.status.version);
    if (result?.id !== id) return h("p.hint", error?.message ?? "Loading…");
    const teach = (label) => closingAfter(() => teachResult(result, label ?? draft.name));
    const whole = h("a", { href: `events/${id}/image`, target: "_blank" }, "Open the whole frame");
    return [
      h("div.row.wrap", resultHeading(result), resultTime(result)),
      result.reason && h("p", sentence(result.reason)),
      result.serial && h("p", `Serial ${result.serial}`),
      h(
        "div.pair.wide",
        h("figure", picture(`events/${id}/thumbnail`, "What was judged"), h("figcaption", whole)),
        nearestExample(result, 480),
      ),
      h("h3", "Teach it as"),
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
