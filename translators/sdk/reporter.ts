import type { Problem } from "../../schemas/diagnostic.js";
import type { ResolveContext } from "./plugin.js";

/** Where a check reports its problems: a `ResolveContext` or a `ProblemLog`. */
export type Reporter = Pick<ResolveContext, "error" | "warn">;

/** A `Reporter` that keeps what it is told. */
export interface ProblemLog extends Reporter {
  /** In the order reported, each once. */
  readonly problems: Problem[];
}

/** An empty log, for running a check without reporting its problems at once. */
export function createProblemLog(): ProblemLog {
  const problems: Problem[] = [];
  const add = (severity: Problem["severity"]) => (code: string, field: string, message: string) => {
    const isRepeat = problems.some((problem) => problem.field === field && problem.message === message);
    if (!isRepeat) problems.push({ severity, code, field, message });
    return undefined;
  };
  return { problems, error: add("error"), warn: add("warning") };
}
