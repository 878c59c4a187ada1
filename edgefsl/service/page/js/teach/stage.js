// The camera's newest frame, or a photo that the user is trying, with its prediction.

import { address, request, retrying } from "../api.js";
import { cameraChoice, cameraView, heatmapSwitch, viewing } from "../camera.js";
import { changeSettings } from "../changes.js";
import { h, redraw } from "../dom.js";
import { dropTarget, pickFiles } from "../files.js";
import { count, percent } from "../format.js";
import { boxes, fitsRegions, frame } from "../frame.js";
import { bar, button, colourOf, invitation, notice, score, tag, verdictBadge } from "../parts.js";
import { isOnline, query, store } from "../store.js";
import { pickObject } from "./capture.js";
import { drawingLayer, editRegions, isEditingRegions, NO_REGIONS, regionShape } from "./regions.js";
import { addFolders } from "./uploads.js";

const MAX_BARS = 6;

let photo = null; // the file on the stage, and its view with no heat map
let turns = 0; // a photo that is slow to load must not replace what was chosen after it

const preview = (file, heatmap) => request("POST", address("preview", { heatmap }), { files: [file] });

/** What the stage shows. A photo's view also has its `file`. */
export function stagedView() {
  if (!photo) return cameraView();
  const { file, view, number } = photo;
  const { data, isCurrent } = query("photo", null, [number, store.status.version, viewing.heatmap], () =>
    preview(file, viewing.heatmap),
  );
  return isCurrent && isOnline() ? { ...data, file } : { ...view, prediction: null, regions: [], file };
}

async function tryPhoto(files) {
  if (files.some(({ path }) => path.includes("/"))) return addFolders(files);
  const number = ++turns;
  const view = await retrying(() => preview(files[0], false)); // a refused file leaves the stage as it was
  if (number === turns) photo = { file: files[0], view, number };
  redraw();
}

function clearPhoto() {
  [photo, turns] = [null, turns + 1];
}

export function stage(view) {
  const empty = store.status.cameras.length
    ? invitation("Waiting for the camera", "Its frames appear as soon as it sends one.")
    : invitation("Drop a photo here to try it", "This station has no camera, so it is taught from photos.");
  const attributes = { id: "stage", ...dropTarget(tryPhoto) };
  if (!view) return h("div.stage", attributes, empty);
  if (isEditingRegions()) return h("div.stage", attributes, frame(view, drawingLayer()));
  const layers = boxes(view, (object) => pickObject(view, object));
  return h("div.stage", attributes, frame(view, layers), answer(view));
}

function answer({ prediction, isStale }) {
  if (!prediction || isStale || prediction.status === "error") return null;
  const details = [score(prediction), prediction.count != null && count(prediction.count, "object")];
  return h(
    "div.answer",
    { id: "answer" },
    tag(prediction.label, prediction),
    h("div.row.wrap", verdictBadge(prediction), details.filter(Boolean).join(" · ")),
  );
}

export function stageTools(view) {
  const hasCamera = store.status.cameras.length > 0;
  const isMisfit =
    view && !view.isStale && !fitsRegions(view.size) && (!view.prediction || view.prediction.error);
  return [
    h(
      "div.row.wrap",
      !photo && cameraChoice(),
      button("button", "Try a photo", () => pickFiles(tryPhoto)),
      photo && button("button", hasCamera ? "Back to the camera" : "Clear the photo", clearPhoto),
      view && button("button", "Regions", () => editRegions(view), { id: "regions" }),
      heatmapSwitch(),
    ),
    isMisfit
      ? misfitNotice(view)
      : h("div.stack.readout", view && !view.isStale && [remark(view), scores(view)]),
  ];
}

function misfitNotice({ size, file }) {
  return h(
    "div.notice.warn.stack",
    h("p", `${file ? "This photo" : "The camera's image"} is ${size.join("×")}, but ${regionShape()}.`),
    button("button", "Remove the regions", () => changeSettings(NO_REGIONS)),
  );
}

/** Why the image has no ordinary answer, or else what a click on it does. */
function remark({ prediction, regions }) {
  const reason = prediction?.error ?? prediction?.reason;
  if (reason && reason !== store.status.doubt) return notice(reason, "warn");
  return regions.length > 0 && h("p.hint", "Click a box to teach what is in it.");
}

function scores({ prediction }) {
  const shares = Object.entries(prediction?.probabilities ?? {});
  const likeliest = shares.toSorted((first, second) => second[1] - first[1]).slice(0, MAX_BARS);
  const row = ([label, share]) => [tag(label), bar(share, colourOf(label)), h("span", percent(share))];
  if (prediction?.anomaly != null) return anomalyScale(prediction.anomaly);
  // The rows stay in their own order, so that they don't jump about.
  const rows = shares.filter((entry) => likeliest.includes(entry)).map(row);
  return rows.length > 1 && h("div.panel.bars", { role: "group", "aria-label": "Probabilities" }, rows);
}

function anomalyScale(anomaly) {
  return h(
    "div.panel.stack.scale",
    h(
      "div.heading",
      h("b", `Anomaly ${anomaly.toFixed(2)}`),
      h("span.hint", "1 is the limit: above it, a part fails"),
    ),
    h("div.limit", bar(Math.min(anomaly / 2, 1), anomaly > 1 ? "var(--fail)" : "var(--pass)")),
  );
}
