import type { Diagnostic } from "../../schemas/diagnostic.js";
import type { ResourceId } from "../../schemas/resource.js";

/** The result for one object, or for a document that could not be read as one. The id of the latter is empty. */
export interface ResourceReport extends ResourceId {
  /** Absent, like `line`, for an object that was not parsed from text. */
  file?: string;
  line?: number;
  /** An object is `skipped` if its kind has no definition. */
  status: "valid" | "invalid" | "skipped";
  /** In the order of their lines. A warning has `fails` if `strict` or `failOn` makes the object invalid for it. */
  diagnostics: (Omit<Diagnostic, "object" | "file"> & { fails?: true })[];
  /** The fields that were not judged, as their values are known only after rendering. Absent if there are none. */
  unrendered?: string[];
}

/** What `validate` found. */
export interface ValidationReport {
  /** False if an object is invalid, or if none was checked. */
  ok: boolean;
  /** The number of objects with each status and, unless it is 0, the number of their `unrendered` fields. */
  summary: Record<ResourceReport["status"], number> & { unrendered?: number };
  /** In the order of the input. */
  resources: ResourceReport[];
}

export type Reported = Diagnostic & { fails?: true };

/** The diagnostics of a resource, each complete with its file and its object. */
export function diagnosticsOf({ file, apiVersion, kind, namespace, name, diagnostics }: ResourceReport): Reported[] {
  return diagnostics.map((diagnostic) => ({ ...diagnostic, file, object: { apiVersion, kind, namespace, name } }));
}
