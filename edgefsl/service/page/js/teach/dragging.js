// Drawing, moving and resizing an area's `box`, which is x, y, width and height as fractions of the frame.

import { redraw } from "../dom.js";

const MIN_SIDE = 0.02; // a smaller drag was meant as a click
const KEY_STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function moved([x, y, width, height], right, down) {
  return [clamp(x + right, 0, 1 - width), clamp(y + down, 0, 1 - height), width, height];
}

function resized([x, y, width, height], wider, taller) {
  return [x, y, clamp(width + wider, MIN_SIDE, 1 - x), clamp(height + taller, MIN_SIDE, 1 - y)];
}

/** Call `onMove` with the drag's first and latest points, and `onEnd` when it is over. */
function drag(down, onMove, onEnd) {
  const { target } = down;
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = target.closest(".frame").getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  };
  const from = pointOf(down);
  target.setPointerCapture(down.pointerId);
  target.onpointermove = (move) => {
    onMove(from, pointOf(move));
    redraw();
  };
  target.onpointerup = target.onpointercancel = () => {
    target.onpointermove = target.onpointerup = target.onpointercancel = null;
    onEnd?.();
    redraw();
  };
}

export function dragToDraw(down, addArea, removeArea) {
  if (down.button !== 0) return;
  let area = null;
  const span = (from, to) => {
    const box = [0, 1].map((axis) => Math.min(from[axis], to[axis]));
    area ??= addArea(box);
    area.box = [...box, Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1])];
  };
  drag(down, span, () => area && Math.min(area.box[2], area.box[3]) < MIN_SIDE && removeArea(area));
}

/** A drag moves a box, or resizes it if it starts on the handle in its corner. */
export function dragToMove(down, area) {
  if (down.button !== 0) return;
  const [start, adjust] = [area.box, down.target.matches(".handle") ? resized : moved];
  drag(down, (from, to) => (area.box = adjust(start, to[0] - from[0], to[1] - from[1])));
}

export function pressToMove(event, area) {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const steps = ARROWS[event.key].map((direction) => direction * KEY_STEP);
  area.box = (event.shiftKey ? resized : moved)(area.box, ...steps);
}
