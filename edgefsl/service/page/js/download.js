// Saving files from the station. They are fetched first, so that a failure can be put into words.

import { get } from "./api.js";
import { closingAfter, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { button, notice } from "./parts.js";
import { store } from "./store.js";

const TIMEOUT_MS = 1_800_000;
const KEPT_MS = 60_000; // for the browser to start saving

export async function download(path, name) {
  const blob = await get(path, { timeout: TIMEOUT_MS, read: (response) => response.blob() });
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(blob),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}

const shellWord = (text) => (/^\w[\w.-]*$/.test(text) ? text : `'./${text.replaceAll("'", "'\\''")}'`);

export function offerDownload() {
  openDialog("Download the classifier", () => {
    const { file, model } = store.status;
    if (!store.examples.size) return notice("There is nothing to download yet: teach it some examples first");
    return [
      h(
        "p",
        "One file holds the examples and the settings. This command gives the same answers as the page:",
      ),
      h("code", { tabindex: 0 }, `edgefsl classify --support ${shellWord(file)} --query IMAGES --alone`),
      h("p.hint", `Another device also needs the model, ${model}.`),
      button(
        "button.primary",
        `Save ${file}`,
        closingAfter(() => download("classifier", file)),
        { autofocus: true },
      ),
    ];
  });
}
