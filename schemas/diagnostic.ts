import type { ResourceId } from "./resource.js";

/** Something wrong with one object. */
export interface Problem {
  /** An error keeps the object, or the part of it that is named, from serving. A warning does not. */
  severity: "error" | "warning";
  /** A stable name for the kind of problem. docs/diagnostics.md lists them. */
  code: string;
  /** The path of the field as the API server writes it, such as `spec.static.hosts[0].port`. Empty for the whole object. */
  field: string;
  /** What is wrong and what to do about it. It never holds a secret. */
  message: string;
}

/** A place in a manifest. Lines and columns count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** A problem, with as much as is known of where it is. */
export interface Diagnostic extends Problem, Partial<Position> {
  /** Absent when the text could not be read as an object. */
  object?: ResourceId;
  file?: string;
}

export function isError({ severity }: Problem): boolean {
  return severity === "error";
}
