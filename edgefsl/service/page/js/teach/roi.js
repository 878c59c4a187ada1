// The region of interest, set by pointer or by keyboard. Boxes here are fractions of the frame.

import { changeSettings } from "../changes.js";
import { byId } from "../dom.js";
import { state } from "../state.js";

const MIN_SIDE = 0.04; // a smaller drag was meant as a click
const KEY_STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CENTRE = { x: 0.25, y: 0.25, width: 0.5, height: 0.5 };

let frameSize = null;
let draft = null; // the box while it is being edited

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function setUpRoi() {
  byId("frame").onpointerdown = startDrag;
  byId("roi").onkeydown = pressKey;
  byId("clear-roi").onclick = () => changeSettings("Looking at the whole frame", { roi: null });
  byId("edit-roi").onclick = () => {
    edit(draft ? null : (savedBox() ?? CENTRE));
    byId("roi").focus();
  };
}

export function setFrameSize(size) {
  frameSize = size;
  byId("edit-roi").hidden = false;
}

export function showRoi() {
  const box = draft ?? savedBox();
  byId("roi").hidden = !box;
  byId("clear-roi").hidden = !savedBox();
  byId("roi-help").hidden = !draft;
  byId("edit-roi").textContent = draft ? "Cancel" : "Set region";
  byId("frame").classList.toggle("editing", Boolean(draft));
  if (!box) return;
  const [left, top, width, height] = [box.x, box.y, box.width, box.height].map((share) => `${100 * share}%`);
  Object.assign(byId("roi").style, { left, top, width, height });
}

function savedBox() {
  const { roi } = state.status.settings;
  const size = roi?.frame_size ?? frameSize;
  if (!roi || !size) return null;
  const [x, y, width, height] = roi.box.map((pixels, index) => pixels / size[index % 2]);
  return { x, y, width, height };
}

function edit(box) {
  draft = box;
  showRoi();
}

async function save() {
  const [across, down] = frameSize;
  const [left, right] = [draft.x, draft.x + draft.width].map((share) => Math.round(share * across));
  const [top, bottom] = [draft.y, draft.y + draft.height].map((share) => Math.round(share * down));
  const roi = { box: [left, top, right - left, bottom - top], frame_size: frameSize };
  await changeSettings("Looking only at the region", { roi }).finally(() => edit(null));
}

function moved(box, right, down) {
  return { ...box, x: clamp(box.x + right, 0, 1 - box.width), y: clamp(box.y + down, 0, 1 - box.height) };
}

function resized(box, wider, taller) {
  const width = clamp(box.width + wider, MIN_SIDE, 1 - box.x);
  const height = clamp(box.height + taller, MIN_SIDE, 1 - box.y);
  return { ...box, width, height };
}

function spanning(from, to) {
  const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
  return { x, y, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) };
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = byId("frame").getBoundingClientRect();
  return { x: clamp((clientX - left) / width, 0, 1), y: clamp((clientY - top) / height, 0, 1) };
}

/** A drag draws a new box, or moves the saved one from inside. A finger scrolls, until "Set region". */
function startDrag(down) {
  if (down.button !== 0 || (down.pointerType === "touch" && !draft)) return;
  const frame = byId("frame");
  const from = pointOf(down);
  const grabbed = down.target === byId("roi") && !draft && savedBox();
  let dragged = null;
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (move) => {
    const to = pointOf(move);
    dragged = grabbed ? moved(grabbed, to.x - from.x, to.y - from.y) : spanning(from, to);
    edit(dragged);
  };
  frame.onpointerup = frame.onpointercancel = ({ type }) => {
    frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
    const isBox = type === "pointerup" && dragged && Math.min(dragged.width, dragged.height) >= MIN_SIDE;
    return isBox ? save() : edit(null);
  };
}

function pressKey(event) {
  if (event.key in ARROWS) {
    event.preventDefault();
    const steps = ARROWS[event.key].map((direction) => direction * KEY_STEP);
    edit((event.shiftKey ? resized : moved)(draft ?? savedBox(), ...steps));
  } else if (event.key === "Enter" && draft) {
    save();
  } else if (event.key === "Escape") {
    edit(null);
    byId("edit-roi").focus();
  }
}
