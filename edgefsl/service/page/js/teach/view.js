// Teach: the live image beside the classes.

import { subscribe } from "../state.js";
import { setUpClasses, showClasses } from "./classes.js";
import { setUpRoi, showRoi } from "./roi.js";
import { setUpStage, showStage } from "./stage.js";

export function setUp() {
  setUpStage();
  setUpRoi();
  setUpClasses();
  subscribe("state", show);
}

export function show() {
  showStage();
  showRoi();
  showClasses();
}
