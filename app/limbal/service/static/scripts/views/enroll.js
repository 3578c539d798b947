// The view that enrolls from files.

import { getElement } from "../dom.js";
import { Enrollment } from "../enrollment.js";
import { FileSource } from "../file-source.js";

const source = new FileSource(getElement("enroll-view"), Enrollment, "Enroll");

export const refreshView = () => source.refresh();
export const addFiles = (files, options) => source.addFiles(files, options);
export const hasUnsavedWork = () => source.hasUnsavedWork;
