// What every view has above it: the tabs, the station's state, Undo and Download.

import { isUndoing, outbox, undo, undoTarget } from "./changes.js";
import { h } from "./dom.js";
import { offerDownload } from "./download.js";
import { ago, sentence } from "./format.js";
import { button } from "./parts.js";
import { isOnline, store } from "./store.js";

/** The station's state in a word, its tone, and the reasons for it. */
export function stationState() {
  const { ready, healthy, reasons, log } = store.status;
  if (!isOnline()) {
    const since = ago(performance.now() - store.heardAt);
    return { word: "Offline", tone: "fail", reasons: [`The station last answered ${since}. Trying again…`] };
  }
  const all = [...reasons, log].filter(Boolean).map(sentence);
  if (ready && healthy) return { word: "Ready", tone: "pass", reasons: all };
  return { word: "Not ready", tone: "fault", reasons: all };
}

export function header(views, chosen) {
  const { file, model, pending, healthy } = store.status;
  const { word, tone, reasons } = stationState();
  const link = (name) =>
    h("a", { href: `#${name.toLowerCase()}`, "aria-current": name === chosen ? "page" : null }, name);
  // Run shows the reasons itself, and Teach leads an untaught station through its first steps.
  const isOnlyUntaught = word === "Not ready" && healthy && file !== null;
  const hasBanner = reasons.length > 0 && chosen !== "Run" && !(isOnlyUntaught && chosen !== "Review");
  return h(
    "header",
    { class: (outbox.size > 0 || pending.length > 0) && isOnline() && "busy" },
    h(
      "div.brand",
      h("img", { src: "page/icon.svg", alt: "", width: 32, height: 32 }),
      h("div", h("b", "edgefsl"), h("small", `${file ?? "no recipe"} · ${model}`)),
    ),
    h("nav", { "aria-label": "Views" }, views.map(link)),
    h(
      "div.row.tools",
      h("span.state", { id: "state", role: "status", class: tone, title: reasons.join(" ") }, word),
      undoButton(chosen),
      button("button", "Download", offerDownload),
    ),
    hasBanner && h("p.banner", { id: "reasons", class: tone }, reasons.join(" ")),
  );
}

function undoButton(view) {
  const target = isOnline() ? undoTarget() : null;
  const title = target && `Undo: ${target.description ?? "the change that is being learnt"}`;
  const shortcut = view === "Run" ? null : "U"; // an operator's stray key must not unteach anything
  const attributes = { id: "undo", shortcut, isOff: !target, title };
  // A key may come before the page has drawn the change that it is meant for.
  const undoNewest = async () => undo([...outbox].at(-1) ?? target);
  return button("button", isUndoing() ? "Undoing…" : "Undo", undoNewest, attributes);
}
