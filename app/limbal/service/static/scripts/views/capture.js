// The view that enrolls from a camera.

import { CameraSource } from "../camera-source.js";
import { getElement } from "../dom.js";
import { Enrollment } from "../enrollment.js";

const source = new CameraSource(getElement("capture-view"), Enrollment, "Start the camera. Enrollment is automatic.");

export const refreshView = () => source.refresh();
export const hasUnsavedWork = () => source.hasUnsavedWork;
