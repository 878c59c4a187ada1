// The recent events. New ones wait behind a button, so that no card moves just as it is clicked.

import { get } from "../api.js";
import { changeExamples } from "../changes.js";
import { byId, count, element, render } from "../dom.js";
import { score, tag, thumbnail } from "../parts.js";
import { inTurn, labels, state } from "../state.js";

const MAX_CARDS = 48;
const MAX_BUTTONS = 6; // the other classes are named by hand

let shownIds = [];
let newEvents = 0;

export async function showEvents() {
  const events = await get("events/recent");
  shownIds = events
    .filter(({ taught }) => taught === null)
    .slice(0, MAX_CARDS)
    .map(({ id }) => id);
  newEvents = 0;
  byId("new-events").hidden = true;
  showCards(events);
}

/** Show the same cards, with the classes as they are now. */
export const updateEvents = inTurn(async () => showCards(await get("events/recent")));

export function noteNewEvent() {
  newEvents += 1;
  byId("new-events").textContent = `Show ${count(newEvents, "new event")}`;
  byId("new-events").hidden = false;
}

function showCards(events) {
  const cards = shownIds.flatMap((id) => events.filter((event) => event.id === id)).map(card);
  const hint = state.status.cameras.length
    ? "Each part that passes the camera appears here."
    : "Events come from a camera, or from images that are posted to /predict?keep=true.";
  const empty = element(
    "div.invitation.dashed",
    {},
    element("h2", {}, "Nothing to review"),
    element("p", {}, hint),
  );
  render(byId("events"), cards.length ? cards : empty);
}

function card(event) {
  const { id, label, taught, captured, nearest } = event;
  const badge = taught === null ? score(event) : "taught";
  const title = element(
    "h3",
    {},
    tag(taught ?? label),
    badge !== "" && element(taught === null ? "span.badge" : "span.badge.good", {}, badge),
    element("time", { datetime: captured }, new Date(captured).toLocaleTimeString()),
  );
  const link = { href: `events/${id}/image`, target: "_blank", "data-key": `open ${id}` };
  const image = element("img", { loading: "lazy", alt: "The event's frame", src: `events/${id}/thumbnail` });
  const frame = element("figure", {}, element("a", link, image));
  return element(
    taught === null ? "article.panel.stack.event" : "article.panel.stack.event.taught",
    {},
    title,
    element("div.pair", {}, frame, nearest && nearestFigure(nearest)),
    element("div.row.wrap", {}, choices(event)),
  );
}

function nearestFigure({ id, label, name }) {
  const caption = element("figcaption", {}, "Nearest", element("div.row", {}, tag(label)));
  return element("figure", {}, caption, thumbnail(`examples/${id}`, `The nearest example, ${name}`));
}

function choices({ id, label: predicted, taught, probabilities }) {
  const teach = (label) =>
    changeExamples(`Added a frame to ${label}`, "POST", `events/${id}/label`, { label });
  const chance = (label) => (Object.hasOwn(probabilities, label) ? probabilities[label] : 0);
  const likeliest = labels()
    .toSorted((first, second) => chance(second) - chance(first))
    .slice(0, MAX_BUTTONS);
  const buttons = labels()
    .filter((label) => likeliest.includes(label))
    .map((label) =>
      element(
        label === (taught ?? predicted) ? "button.suggested" : "button",
        { "data-key": `${id} ${label}`, onclick: () => teach(label) },
        tag(label),
      ),
    );
  const teachOther = () => {
    const label = prompt("The name of its class, new or not");
    return label && teach(label);
  };
  return [buttons, element("button", { "data-key": `other ${id}`, onclick: teachOther }, "Other…")];
}
