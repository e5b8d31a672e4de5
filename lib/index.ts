export { type Admission, type AdmissionOptions, createAdmission, type Verdict } from "../schemas/admission/admit.js";
export { type Manifests, type ParseOptions, parseManifests } from "./manifests/parse-manifests.js";
export type { ResourceReport, ValidationReport } from "./validate/report.js";
export { type ValidateOptions, validate } from "./validate/validate.js";
