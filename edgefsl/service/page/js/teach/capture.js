// Teaching the image that is on the stage, or one object of it. It is always the one that was drawn.

import { address, ApiError, request, retrying } from "../api.js";
import { change } from "../changes.js";
import { closeDialog, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { frame, over } from "../frame.js";
import { button, nameField, shortcutOf, submit, tag } from "../parts.js";
import { labels, store } from "../store.js";

/** Have the station keep a frame that was shown, which later frames would soon push out. */
const hold = (id) => retrying(() => request("POST", `frames/${id}/hold`));

export async function capture({ file, frame: id, camera, image, regions }, label, region) {
  const { finds, settings } = store.status;
  if (finds && !region && regions.length > 1 && label !== settings.idle) {
    throw new ApiError(400, {
      detail: `there are ${regions.length} objects in view: click the one to teach`,
    });
  }
  const pending = { label, images: [image] };
  if (file) {
    return change("POST", address("class/examples", { label, region }), { files: [file], ...pending });
  }
  hold(id).catch(() => {}); // the capture may have to wait its turn, and reports any failure itself
  return change("POST", `cameras/${camera}/capture`, { json: { label, frame: id, region }, ...pending });
}

/** Ask for the class of one object. The dialog holds the frame still, and the station keeps it meanwhile. */
export function pickObject(view, { region, name }) {
  const draft = {};
  const teach = (label) => {
    closeDialog();
    return capture(view, label, region);
  };
  const choice = (label) =>
    button("button", tag(label), () => teach(label), { key: label, shortcut: shortcutOf(label) });
  openDialog(name ? `What is in ${name}?` : "What is this object?", () => [
    h("div.stage", frame(view, h("div.box.roi", over(region, view.size)), { id: null })),
    h("div.row.wrap", labels().map(choice)),
    h(
      "form.row",
      { onsubmit: () => teach(draft.name) },
      nameField(draft, { placeholder: "A new class", "aria-label": "A new class" }),
      submit("Teach"),
    ),
  ]);
  return view.frame && hold(view.frame);
}
