// Converts the settings form to request parameters.

import { getServiceInfo, ProblemError } from "./api.js";
import { getElement } from "./dom.js";
import { EYES } from "./messages.js";

const form = getElement("settings");
const fields = form.elements;
let isProfileSet = false;

export function initializeSettings(onChange) {
  form.onsubmit = (event) => event.preventDefault();
  form.onchange = ({ target }) => {
    isProfileSet ||= target === fields.profile;
    updateDependentFields();
    onChange();
  };
}

export function applyServiceDefaults() {
  if (!isProfileSet) fields.profile.value = getServiceInfo().quality_profile;
  isProfileSet = true;
  updateDependentFields();
}

function updateDependentFields() {
  // A MOSIP profile determines the standard.
  fields.standard.disabled = fields.profile.value.startsWith("mosip-");
  if (fields.standard.disabled) fields.standard.value = "19794-6";
  fields.agencies.disabled = fields.standard.value !== "ansi-nist";
}

export function getDefaultMethod() {
  const { methods } = getServiceInfo();
  return methods.includes("fast") ? "fast" : methods[0];
}

/** The parameters that every route takes. `mirrored=false` is omitted: it would override what a record states. */
export const getImageParameters = () => ({
  method: getDefaultMethod(),
  profile: fields.profile.value,
  ...(fields.mirrored.checked && { mirrored: true }),
});

export function getEnrollParameters() {
  if (!form.checkValidity()) throw new ProblemError({ code: "agencies_missing" });
  // FormData omits the disabled fields.
  return { ...Object.fromEntries(new FormData(form)), ...getImageParameters() };
}

export const getRequiredEyes = () => (fields.eyes.value === "both" ? EYES : [fields.eyes.value]);

export function getRecordFormat() {
  const [{ text, dataset }] = fields.standard.selectedOptions;
  return { name: text, fileExtension: dataset.extension };
}
