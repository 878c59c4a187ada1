// Teach: the live image beside the classes.

import { h } from "../dom.js";
import { dropTarget } from "../files.js";
import { classCards, newClassForm } from "./classes.js";
import { guide, warnings } from "./guide.js";
import { regionEditor } from "./regions.js";
import { scenePanel } from "./scene.js";
import { stage, stagedView, stageTools } from "./stage.js";
import { addFolders } from "./uploads.js";

export function teachView() {
  const view = stagedView();
  return h(
    "div.teach",
    dropTarget(addFolders),
    h("div.stack.live", stage(view), regionEditor() ?? stageTools(view)),
    h(
      "div.stack.lessons",
      guide(),
      newClassForm(),
      h("div.stack", classCards(view)),
      warnings(),
      scenePanel(),
    ),
  );
}
