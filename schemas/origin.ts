import type { Diagnostic, Position, Problem } from "./diagnostic.js";
import type { ResourceId } from "./resource.js";

/** Where a parsed object came from. */
export interface Origin {
  readonly file: string;
  readonly line: number;
  /** The position of a field, or of its nearest ancestor that is written. It may parse the document again. */
  locate(field: string): Position;
}

const origins = new WeakMap<object, Origin>();

/** Remembers an object's origin beside it, so that objects stay plain data and diagnostics can still name a line. */
export function setOrigin(object: object, origin: Origin): void {
  origins.set(object, origin);
}

export function originOf(object: object): Origin | undefined {
  return origins.get(object);
}

/** Places a problem at its object and, if that was parsed from a file, at its line. */
export function diagnose(problem: Problem, id: ResourceId, origin: Origin | undefined): Diagnostic {
  return { ...problem, object: id, ...(origin && { file: origin.file, ...origin.locate(problem.field) }) };
}
