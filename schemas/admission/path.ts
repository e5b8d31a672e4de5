import type { Problem } from "../diagnostic.js";

/** The keys and indexes that lead from an object's root to a value. */
export type Path = readonly (string | number)[];

/** Writes a path as the API server does, such as `spec.hosts[0].port`. */
export function formatPath(path: Path): string {
  return path.reduce<string>(
    (text, step, index) => (typeof step === "number" ? `${text}[${step}]` : index === 0 ? step : `${text}.${step}`),
    "",
  );
}

export function errorAt(path: Path, code: string, message: string): Problem {
  return { severity: "error", code, field: formatPath(path), message };
}
