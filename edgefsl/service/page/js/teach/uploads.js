// Adding photos and folders of photos to classes.

import { address, ApiError } from "../api.js";
import { change, newId, undone } from "../changes.js";
import { choose } from "../dialog.js";
import { count, sentence } from "../format.js";
import { toast } from "../toast.js";
import { removeRegionsFor } from "./regions.js";

const MAX_BATCH_FILES = 50;
const MAX_BATCH_BYTES = 16e6;
const MAX_FILE_BYTES = 32e6;

const foldersOf = ({ path }) => path.split("/").slice(0, -1);
const refuse = (detail) => Promise.reject(new ApiError(400, { detail }));

/** The classes that dropped files make: each folder is one, or each subfolder of a single folder. */
export function classesIn(files) {
  const depth = Math.max(...files.map((file) => foldersOf(file).length));
  const classes = new Map();
  for (const file of files.filter((one) => depth > 0 && foldersOf(one).length === depth)) {
    const label = foldersOf(file).at(-1);
    classes.set(label, [...(classes.get(label) ?? []), file]);
  }
  return { depth, classes };
}

/** Add files that were dropped on no class in particular. */
export function addFolders(files) {
  const { depth, classes } = classesIn(files);
  if (depth === 0)
    return refuse("Drop photos on the class that they belong to, or drop a folder for each class");
  if (depth > 2) return refuse("Those folders go too deep: drop the one that holds a folder for each class");
  const loose = files.filter((file) => foldersOf(file).length < depth);
  return upload(
    classes,
    loose.map(({ path }) => `${path} is in no class's folder`),
  );
}

/** Add files that were dropped on one class. */
export async function addTo(label, files) {
  const { classes } = classesIn(files);
  const makesClasses =
    classes.size > 1 &&
    (await choose("One class or several?", `Those photos are in ${classes.size} folders.`, [
      [true, "Make a class of each folder"],
      [false, `Add them all to ${label}`],
    ]));
  return makesClasses ? addFolders(files) : upload(new Map([[label, files]]), []);
}

/** The batches share an action, so that one Undo takes them all back. */
async function upload(classes, strays) {
  const [action, problems] = [newId(), [...strays]];
  let summary = "";
  for (const [label, files] of classes) {
    const tooLarge = files.filter(({ size }) => size >= MAX_FILE_BYTES);
    problems.push(...tooLarge.map(({ path }) => `${path} is over the limit of 32 MB`));
    for (const batch of inBatches(files.filter((file) => !tooLarge.includes(file)))) {
      if (undone.has(action)) return;
      const path = address("class/examples", { label, keep_going: true });
      const answer = await change("POST", path, {
        files: batch,
        label,
        action,
        images: batch.map(() => null),
      });
      summary = `${answer.description}. `;
      problems.push(...answer.refused);
    }
  }
  if (!problems.length) return;
  toast(`${summary}${count(problems.length, "file")} left out: ${sentence(problems[0])}`, {
    isProblem: true,
  });
  if (await removeRegionsFor(problems)) await upload(classes, strays);
}

/** The classifier learns and is saved once for each request, so few requests are much quicker than many. */
function inBatches(files) {
  const batches = [];
  let bytes = Infinity;
  for (const file of files) {
    bytes += file.size;
    if (bytes > MAX_BATCH_BYTES || batches.at(-1).length === MAX_BATCH_FILES) {
      batches.push([]);
      bytes = file.size;
    }
    batches.at(-1).push(file);
  }
  return batches;
}
