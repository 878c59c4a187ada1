// Label: the unlabelled images, the two steps that label them, and the result.

import { address, request, retrying } from "../api.js";
import { choose, closingAfter, openDialog } from "../dialog.js";
import { h, redraw } from "../dom.js";
import { download } from "../download.js";
import { dropTarget, pickFiles } from "../files.js";
import { count } from "../format.js";
import { button, checkbox, invitation, notice } from "../parts.js";
import { query, refresh, store } from "../store.js";
import { removeRegionsFor } from "../teach/regions.js";
import { addFolders, classesIn } from "../teach/uploads.js";
import { toast } from "../toast.js";
import { groupsView } from "./groups.js";
import { questionView } from "./question.js";

const STEPS = { groups: "1. Name groups", questions: "2. Answer questions" };

let step = "groups";
let unsent = 0;

export function labelView() {
  const { version, unlabelled_revision: revision } = store.status;
  const { data: counts, error } = query("unlabelled", "unlabelled", [version, revision]);
  if (!counts) return notice(error?.message, "bad");
  const { images, waiting, uploads } = counts;
  const isReady = images > 0 && !waiting && !unsent;
  const stepButton = ([name, text]) =>
    button("button", text, () => (step = name), { "aria-pressed": name === step });
  const hint =
    "Alike images are grouped for you to name. Then you are asked about the few that teach the most.";
  return h(
    "div.stack.label-view",
    dropTarget(addFiles),
    h(
      "div.heading",
      h(
        "div",
        h("h1", "Label a pile of photos"),
        h("p.hint", { id: "pool-counts", role: "status" }, summary(counts)),
      ),
      h(
        "div.row.wrap",
        button("button", "Add images", () => pickFiles(addFiles)),
        uploads > 0 && button("button", "Remove uploads", removeUploads),
        isReady && button("button.primary", "Get the labels", offerLabels),
      ),
    ),
    notice(error?.message, "bad"),
    isReady &&
      h("div.segments", { role: "group", "aria-label": "Step" }, Object.entries(STEPS).map(stepButton)),
    waiting + unsent > 0 &&
      h("progress", { "aria-label": "Images read", max: images + waiting + unsent, value: images }),
    images + waiting + unsent === 0 && h("div.dashed", invitation("Drop photos or a folder here", hint)),
    isReady && (step === "groups" ? groupsView(() => (step = "questions")) : questionView()),
  );
}

function summary({ images, labelled, waiting, unreadable }) {
  if (waiting + unsent) return `Reading ${count(waiting + unsent, "more image")}…`;
  const facts = [
    count(images, "image"),
    `${labelled} labelled`,
    count(store.examples.size, "class", "classes"),
  ];
  return [...facts, ...(unreadable ? [`${unreadable} could not be read`] : [])].join(" · ");
}

async function addFiles(files) {
  const { depth, classes } = classesIn(files);
  const areClasses =
    classes.size > 1 &&
    depth <= 2 &&
    (await choose("Are the folders classes?", `Those photos are in ${classes.size} folders.`, [
      [true, "Yes: make a class of each folder"],
      [false, "No: add the photos, to be labelled"],
    ]));
  if (!areClasses) return upload(files);
  location.hash = "teach";
  return addFolders(files);
}

async function upload(files) {
  const problems = [];
  const queue = [...files];
  let known = 0;
  unsent += files.length;
  try {
    for (; queue.length; unsent -= 1) {
      const send = request.bind(null, "POST", "unlabelled", { files: [queue[0]] });
      await retrying(send).then(
        ([{ is_new: isNew }]) => (known += !isNew),
        (error) => ([400, 413].includes(error.status) ? problems.push(error.message) : Promise.reject(error)),
      );
      queue.shift();
      redraw();
    }
  } finally {
    await refresh();
    unsent -= queue.length;
  }
  const facts = [
    `Added ${count(files.length - problems.length - known, "image")}.`,
    known > 0 && `${known} ${known === 1 ? "was" : "were"} there already.`,
    problems.length > 0 && `${count(problems.length, "file")} left out: ${problems[0]}`,
  ];
  toast(facts.filter(Boolean).join(" "), { isProblem: problems.length > 0 });
  step = "groups";
  if (await removeRegionsFor(problems)) await upload(files);
}

async function removeUploads() {
  const text = "They are deleted from the station for good. Examples that were made of them stay.";
  await choose("Remove the uploaded photos?", text, [[true, "Remove the uploads"]]);
  await retrying(() => request("DELETE", "unlabelled"));
  await refresh();
}

function offerLabels() {
  let guesses = true;
  const saveButton = (text, name) =>
    button(
      "button.choice",
      text,
      closingAfter(() => download(address(`unlabelled/${name}`, { guesses }), name)),
    );
  openDialog("Get the labels", () => [
    checkbox(
      "Include the photos that you did not label, under the station's guess",
      guesses,
      (isOn) => (guesses = isOn),
    ),
    saveButton("A CSV of each photo's name and class", "labels.csv"),
    saveButton("A zip with a folder for each class", "labels.zip"),
  ]);
}
