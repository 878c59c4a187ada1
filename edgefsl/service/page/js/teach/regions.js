// Editing the regions, the grid and the ignored areas, by pointer or by keyboard. They are saved together.

import { ApiError } from "../api.js";
import { cameraView } from "../camera.js";
import { changeSettings } from "../changes.js";
import { choose } from "../dialog.js";
import { focusSoon, h } from "../dom.js";
import { count } from "../format.js";
import { haveOneShape, over } from "../frame.js";
import { button, MAX_NAME, notice, submit } from "../parts.js";
import { store } from "../store.js";
import { dragToDraw, dragToMove, pressToMove } from "./dragging.js";

export const NO_REGIONS = { roi: null, regions: null, grid: null, ignore: null, frame_size: null };

const WHOLE = [1, 1]; // a draft's boxes are fractions of the frame
const MAX_CELLS = 16; // along a side

let draft = null;
let areasMade = 0;

export const isEditingRegions = () => draft !== null && draft.file === store.status.file;

export function regionShape() {
  return `the regions were drawn on images of ${store.status.settings.frame_size.join("×")}, another shape`;
}

/** If photos were refused for their shape, offer the way out, and say whether it was taken. */
export async function removeRegionsFor(problems) {
  const misfits = problems.filter((text) => text.includes("the regions were drawn")).length;
  if (!misfits) return false;
  const text = `${count(misfits, "photo")} could not be added: ${regionShape()}.`;
  await choose("Remove the regions?", text, [[true, "Remove the regions, and add the photos"]]);
  await changeSettings(NO_REGIONS);
  return true;
}

/** Start from the saved regions. They are not drawn on a photo that the camera's frames would not fit. */
export async function editRegions({ size, file }) {
  const camera = file && cameraView();
  if (camera && !haveOneShape(camera.size, size)) {
    const detail =
      "this photo has another shape than the camera's image: go back to the camera to draw regions";
    throw new ApiError(400, { detail });
  }
  const { roi, regions, grid, ignore, frame_size: drawnOn } = store.status.settings;
  const shares = (box) => box.map((pixels, index) => pixels / (drawnOn ?? size)[index % 2]);
  draft = { areas: [], grid: [...(grid ?? [1, 1])], size, file: store.status.file };
  if (roi) addArea(shares(roi.box));
  for (const [name, box] of Object.entries(regions)) addArea(shares(box), { name });
  for (const box of ignore) addArea(shares(box), { isIgnored: true });
  focusSoon("#add-region");
}

function addArea(box, fields) {
  const area = { box, name: "", isIgnored: false, key: ++areasMade, ...fields };
  draft.areas.push(area);
  return area;
}

const removeArea = (area) => (draft.areas = draft.areas.filter((other) => other !== area));
const regionsOf = () => draft.areas.filter(({ isIgnored }) => !isIgnored);
const nameOf = (area) => area.name.trim() || `region ${regionsOf().indexOf(area) + 1}`;
const captionOf = (area) => (area.isIgnored ? "ignored" : nameOf(area));

/** The boxes over the image. A drag beside them draws another. */
export function drawingLayer() {
  const cells = { "--columns": draft.grid[0] || 1, "--rows": draft.grid[1] || 1 };
  const box = (area) =>
    h(
      area.isIgnored ? "div.box.area.ignored" : "div.box.area.cells",
      {
        key: area.key,
        id: `area-${area.key}`,
        tabindex: 0,
        role: "group",
        "aria-label": captionOf(area),
        ...over(area.box, WHOLE),
        ...cells,
        onpointerdown: (event) => dragToMove(event, area),
        onkeydown: (event) => (event.key === "Enter" ? save() : pressToMove(event, area)),
      },
      h("span", captionOf(area)),
      h("i.handle"),
    );
  const onpointerdown = (event) =>
    event.target === event.currentTarget && dragToDraw(event, addArea, removeArea);
  const attributes = {
    class: !regionsOf().length && "cells",
    ...cells,
    onpointerdown,
    onkeydown: leaveOnEscape,
  };
  return h("div.drawing", attributes, draft.areas.map(box));
}

export function regionEditor() {
  if (!isEditingRegions()) return null;
  const add = (isIgnored) => () => focusSoon(`#area-${addArea([0.25, 0.25, 0.5, 0.5], { isIgnored }).key}`);
  const side = (name, index) => {
    const oninput = ({ target }) => (draft.grid[index] = target.value);
    const field = {
      type: "number",
      min: 1,
      max: MAX_CELLS,
      required: true,
      value: draft.grid[index],
      oninput,
    };
    return h("label.switch", h("input", field), name);
  };
  return h(
    "form.panel.stack",
    { "aria-label": "Regions", onsubmit: save, onkeydown: leaveOnEscape },
    h("p.hint", "Drag on the image to draw a region. Arrow keys move a box, and with Shift they resize it."),
    draft.areas.map(areaRow),
    h(
      "div.row.wrap",
      button("button", "Add a region", add(false), { id: "add-region" }),
      button("button", "Ignore an area", add(true)),
    ),
    h("div.row.wrap", "Divide into", side("columns", 0), side("rows", 1)),
    notice(draft.problem, "bad"),
    h("div.row.end", button("button", "Cancel", leave), submit("Save regions", { isOff: draft.isSaving })),
  );
}

function areaRow(area) {
  const oninput = ({ target }) => (area.name = target.value);
  const field = { value: area.name, placeholder: nameOf(area), maxlength: MAX_NAME, oninput };
  return h(
    "div.row",
    { key: area.key },
    area.isIgnored
      ? h("p.grow", "An ignored area")
      : h("input", { ...field, "aria-label": "Name of the region" }),
    button("button", "Remove", () => removeArea(area), { "aria-label": `Remove ${captionOf(area)}` }),
  );
}

function leave() {
  draft = null;
  focusSoon("#regions");
}

const leaveOnEscape = ({ key }) => key === "Escape" && leave();

/** One region with no name only crops the image. Named ones each get an answer of their own. */
function draftSettings() {
  const pixels = ({ box: [x, y, width, height] }) => {
    const edges = [x, y, x + width, y + height].map((share, index) =>
      Math.round(share * draft.size[index % 2]),
    );
    return [edges[0], edges[1], edges[2] - edges[0], edges[3] - edges[1]];
  };
  const [regions, grid] = [regionsOf(), draft.grid.map(Number)];
  const isCrop = regions.length === 1 && !regions[0].name.trim();
  if (new Set(regions.map(nameOf)).size < regions.length) throw new Error("Two regions have the same name.");
  return {
    roi: isCrop ? { box: pixels(regions[0]) } : null,
    regions: isCrop ? null : Object.fromEntries(regions.map((area) => [nameOf(area), pixels(area)])),
    grid: grid[0] * grid[1] > 1 ? grid : null,
    ignore: draft.areas.filter(({ isIgnored }) => isIgnored).map(pixels),
    frame_size: draft.areas.length ? draft.size : null,
  };
}

async function save() {
  const saved = draft;
  if (saved.isSaving) return;
  Object.assign(saved, { isSaving: true, problem: null });
  try {
    await changeSettings(draftSettings());
    if (draft === saved) leave();
  } catch (error) {
    Object.assign(saved, { isSaving: false, problem: error.message });
  }
}
