// An image with boxes over its regions, objects and defects.

import { h } from "./dom.js";
import { button, colourOf, noClass } from "./parts.js";
import { store } from "./store.js";

const VERDICT_COLOURS = { pass: "var(--pass)", fail: "var(--fail)", fault: "var(--fault)" };

/** The CSS variables that put an element over a box of x, y, width and height, in an image of `size`. */
export function over(box, size) {
  const [x, y, width, height] = box.map((pixels, index) => pixels / size[index % 2]);
  return { "--x": x, "--y": y, "--width": width, "--height": height };
}

/** A view's image under its `layers`. A stale one is greyed, and loses them. */
export function frame({ image, size, isStale }, layers, attributes) {
  return h(
    "div.frame",
    { id: "frame", "--aspect": size[0] / size[1], "data-stale": isStale ?? false, ...attributes },
    h("img", { src: image, alt: "What the station sees", draggable: "false" }),
    isStale ? h("p.caption", "No new frames") : layers,
  );
}

/** A view's boxes. With `onPick`, each object is a button. */
export function boxes({ size, prediction, regions }, onPick) {
  const objects = prediction?.objects ?? regions.map((region) => ({ region }));
  const { roi, ignore, frame_size: drawnOn } = store.status.settings;
  const fits = fitsRegions(size);
  const defects = (objects.length ? objects : [prediction]).flatMap((part) => part?.boxes ?? []);
  return [
    fits && roi && h("div.box.roi", over(roi.box, drawnOn ?? size)),
    fits && ignore.map((box) => h("div.box.ignored", over(box, drawnOn ?? size))),
    defects.map((box) => h("div.box.defect", over(box, size))),
    objects.map((object, index) => objectBox(object, index, size, onPick)),
  ];
}

/** Whether an image has the shape of the frame that the regions were drawn on. */
export function fitsRegions(size) {
  const drawnOn = store.status.settings.frame_size;
  return !drawnOn || haveOneShape(size, drawnOn);
}

export const haveOneShape = (first, second) =>
  Math.abs((first[0] * second[1]) / (first[1] * second[0]) - 1) <= 0.01;

export function objectBox(object, index, size, onPick) {
  const { region, name, label, status, verdict } = object;
  const answer = status && (label ?? (status === "unknown" ? noClass() : "not judged"));
  const text = [name, answer].filter(Boolean).join(": ");
  const colour = VERDICT_COLOURS[verdict] ?? (status ? colourOf(label) : "#fff");
  const attributes = { key: index, ...over(region, size), "--colour": colour };
  const caption = text && h("span", text);
  if (!onPick) return h("div.box.object", attributes, caption);
  // A moving object is gone from under the pointer by the time of the click.
  const onpointerdown = ({ button: pressed, pointerType }) =>
    !pressed && pointerType === "mouse" && onPick(object);
  const naming = { "aria-label": `Teach ${name ?? `object ${index + 1}`}`, onpointerdown };
  return button("button.box.object", caption, () => onPick(object), { ...attributes, ...naming });
}
