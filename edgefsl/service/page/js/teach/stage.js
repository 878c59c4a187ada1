// The camera's newest frame, or an image that the user is trying, with its prediction.

import { get, request } from "../api.js";
import { byId, element, percent, render } from "../dom.js";
import { bar, colourOf, score, tag } from "../parts.js";
import { isDown, state } from "../state.js";
import { acceptDrops, pickFiles } from "../uploads.js";
import { setFrameSize } from "./roi.js";

const FRAME_INTERVAL_MS = 80;
const RETRY_INTERVAL_MS = 1000;
const MAX_BARS = 6;

let triedFile = null;

export const cameraNumber = () => Number(byId("camera").value);

const camera = () => (triedFile ? undefined : state.status.cameras[cameraNumber()]);
const heatmapQuery = () => `heatmap=${byId("heatmap").checked}`;

export function setUpStage() {
  const options = state.status.cameras.map(({ name }, value) => element("option", { value }, name));
  render(byId("camera"), options);
  byId("camera").onchange = byId("heatmap").onchange = showStage;
  byId("try-image").onclick = () => pickFiles(tryImage);
  byId("back-to-camera").onclick = () => tryImage([null]);
  acceptDrops(byId("stage"), tryImage);
  if (options.length) followCamera();
}

export async function showStage() {
  const { cameras, inspecting } = state.status;
  byId("camera").hidden = cameras.length < 2;
  byId("back-to-camera").hidden = !(triedFile && cameras.length);
  byId("heatmap-switch").hidden = !inspecting;
  byId("stage").classList.toggle("stale", isStale());
  if (isStale()) showPrediction(null);
  byId("stage-title").textContent = cameras.length
    ? "Waiting for the camera"
    : "Drop an image here to try it";
  byId("stage-hint").textContent = cameras.length
    ? "Its frames appear as soon as it sends one."
    : "Use --source when you start the station, to teach from a live camera.";
  if (triedFile) showView(await request("POST", `preview?${heatmapQuery()}`, [triedFile]));
}

/** Whether the last frame is too old for its label to be shown as the present one. */
function isStale() {
  return camera() !== undefined && (isDown(camera()) || !state.connected);
}

async function tryImage([file]) {
  if (file) await request("POST", "preview", [file]); // a file that is refused leaves the stage as it was
  triedFile = file;
  await showStage();
}

/** Ask for one frame at a time, so that a slow network lowers the rate and builds up no delay. */
async function followCamera() {
  let interval = FRAME_INTERVAL_MS;
  if (camera() && !isStale() && !document.hidden && !byId("teach-view").hidden) {
    try {
      const view = await get(`cameras/${cameraNumber()}/view?${heatmapQuery()}`);
      if (camera() && !isStale()) showView(view);
    } catch {
      interval = RETRY_INTERVAL_MS; // the header says what is wrong
    }
  }
  setTimeout(followCamera, interval);
}

function showView({ image, size, prediction }) {
  byId("frame-image").src = image;
  byId("frame").style.setProperty("--aspect", size[0] / size[1]);
  byId("frame").hidden = false;
  byId("stage-empty").hidden = true;
  setFrameSize(size);
  showPrediction(prediction);
}

function showPrediction(prediction) {
  const probabilities = Object.entries(prediction?.probabilities ?? {});
  byId("verdict").hidden = !prediction;
  byId("scores").hidden = probabilities.length < 2;
  if (!prediction) return;
  render(byId("verdict"), verdict(prediction));
  render(byId("scores"), likeliest(probabilities).map(scoreRow));
}

function verdict(prediction) {
  if (prediction.error) return prediction.error;
  const detail = score(prediction) + (prediction.status === "review" ? " · review" : "");
  return [tag(prediction.label), element("span.detail", {}, detail)];
}

/** The likeliest classes, still in their own order so that the rows don't jump about. */
function likeliest(probabilities) {
  const top = probabilities.toSorted((first, second) => second[1] - first[1]).slice(0, MAX_BARS);
  return probabilities.filter((entry) => top.includes(entry));
}

function scoreRow([label, share]) {
  return [tag(label), bar(share, colourOf(label)), element("span", {}, percent(share))];
}
