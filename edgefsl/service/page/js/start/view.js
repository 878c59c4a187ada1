// Start from nothing: the unlabelled images, and the two steps that label them.

import { get, request } from "../api.js";
import { byId, count } from "../dom.js";
import { inTurn, state, subscribe } from "../state.js";
import { toast } from "../toast.js";
import { acceptDrops, pickFiles, upload } from "../uploads.js";
import { showGroups } from "./groups.js";
import { showQuestion } from "./question.js";

let step = "groups";
let isUploading = false;

const isShown = () => !byId("start-view").hidden;

export function setUp() {
  byId("add-unlabelled").onclick = () => pickFiles(addFiles);
  byId("clear-uploads").onclick = clearUploads;
  acceptDrops(byId("start-view"), addFiles);
  for (const button of byId("steps").children) button.onclick = () => goTo(button.dataset.step);
  subscribe("state", () => isShown() && showCounts());
  subscribe("unlabelled", () => isShown() && !isUploading && show());
}

export const show = inTurn(async () => {
  const { images, waiting } = await showCounts();
  const isReady = images > 0 && !waiting;
  byId("steps").hidden = !isReady;
  byId("groups").hidden = !(isReady && step === "groups");
  byId("question").hidden = !(isReady && step === "questions");
  for (const button of byId("steps").children) button.ariaPressed = button.dataset.step === step;
  if (!isReady) return;
  await (step === "groups" ? showGroups(() => goTo("questions")) : showQuestion());
});

function goTo(chosen) {
  step = chosen;
  return show();
}

async function showCounts() {
  const counts = await get("unlabelled");
  const { images, labelled, waiting, unreadable, uploads } = counts;
  const facts = [
    count(images, "image"),
    `${labelled} labelled`,
    count(state.classes.length, "class", "classes"),
  ];
  if (unreadable) facts.push(`${unreadable} could not be read`);
  byId("pool-counts").textContent = waiting ? `Reading ${count(waiting, "more image")}…` : facts.join(" · ");
  byId("pool-empty").hidden = images + waiting > 0;
  byId("clear-uploads").hidden = !uploads;
  Object.assign(byId("pool-progress"), { hidden: !waiting, max: images + waiting || 1, value: images });
  return counts;
}

async function addFiles(files) {
  isUploading = true;
  await upload("unlabelled", files, (_, added) => toast(`Added ${count(added, "image")}`));
  isUploading = false;
  await goTo("groups");
}

async function clearUploads() {
  if (!confirm("Remove the uploaded images from the station? Examples made from them stay.")) return;
  await request("DELETE", "unlabelled");
  await show();
}
