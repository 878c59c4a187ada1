// The chosen camera's newest frame. It is fetched only while a view draws it.

import { address, get, pause } from "./api.js";
import { redraw } from "./dom.js";
import { checkbox, select } from "./parts.js";
import { dateOfAnswer, isOnline, STALE_MS, store } from "./store.js";

const FRAME_INTERVAL_MS = 80;
const RETRY_MS = 500;

export const viewing = { camera: 0, heatmap: true };

let newest = null;
let isFetching = false;

const cameraNumber = () => Math.min(viewing.camera, store.status.cameras.length - 1);

/** The newest view that there is of the camera, or null. `isStale` marks one that is no longer true. */
export function cameraView() {
  const number = cameraNumber();
  if (number < 0) return null;
  if (!isFetching && isOnline()) fetchFrame(number);
  if (newest?.camera !== number) return null;
  const isDown = newest.stale || ["dead", "frozen"].includes(store.status.cameras[number].state);
  return { ...newest, isStale: isDown || !isOnline() || performance.now() - newest.heardAt > STALE_MS };
}

/** One frame at a time, so that a slow network lowers the rate and builds up no delay. */
async function fetchFrame(camera) {
  isFetching = true;
  const askedAt = performance.now();
  try {
    const view = await get(address(`cameras/${camera}/view`, { heatmap: viewing.heatmap }));
    await Object.assign(new Image(), { src: view.image }).decode(); // so it shows together with its answer
    newest = { ...view, camera, heardAt: dateOfAnswer(askedAt) };
    redraw();
    await pause(FRAME_INTERVAL_MS);
  } catch {
    await pause(RETRY_MS); // the header says what is wrong
  }
  isFetching = false;
  redraw();
}

export function cameraChoice() {
  const options = store.status.cameras.map(({ name }, number) => [number, name]);
  return (
    options.length > 1 && select("Camera", options, cameraNumber(), (chosen) => (viewing.camera = chosen))
  );
}

export function heatmapSwitch() {
  return store.status.inspecting && checkbox("Heat map", viewing.heatmap, (isOn) => (viewing.heatmap = isOn));
}
