// Choosing, dropping and sending image files.

import { request } from "./api.js";
import { byId } from "./dom.js";
import { toast } from "./toast.js";

const MAX_BATCH_FILES = 50;
const MAX_BATCH_BYTES = 16e6;

export function pickFiles(action) {
  const picker = byId("file-picker");
  picker.value = "";
  picker.onchange = () => picker.files.length && action([...picker.files]);
  picker.click();
}

export function acceptDrops(target, action) {
  target.addEventListener("dragover", () => target.classList.add("dropping"));
  target.addEventListener("dragleave", () => target.classList.remove("dropping"));
  target.addEventListener("drop", ({ dataTransfer }) => {
    target.classList.remove("dropping");
    if (dataTransfer.files.length) action([...dataTransfer.files]);
  });
  return target;
}

/** Post files, leaving out any that are refused. `finish` gets the answers, and how many files went in. */
export async function upload(path, files, finish) {
  const answers = [];
  const problems = [];

  async function send(batch) {
    try {
      answers.push(await request("POST", path, batch));
    } catch (error) {
      if (batch.length === 1) problems.push(error.message);
      else for (const file of batch) await send([file]); // a batch is refused whole
    }
  }

  for (const batch of inBatches(files)) {
    toast(`Sending ${files.indexOf(batch.at(-1)) + 1} of ${files.length}…`);
    await send(batch);
  }
  if (answers.length) await finish(answers, files.length - problems.length);
  if (problems.length) {
    toast(`${problems.length} of ${files.length} left out. ${problems[0]}`, { problem: true });
  }
}

/** The classifier learns and is saved once for each request, so few requests are much quicker than many. */
function inBatches(files) {
  const batches = [[]];
  for (const file of files) {
    const last = batches.at(-1);
    const bytes = last.reduce((sum, { size }) => sum + size, file.size);
    if (last.length === MAX_BATCH_FILES || (last.length && bytes > MAX_BATCH_BYTES)) batches.push([file]);
    else last.push(file);
  }
  return batches;
}

// A file that misses its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
