import type { CelEnv, CelError, CelInput, CelResult, CelValue } from "@bufbuild/cel";
import engines from "../engines.cjs";
import { kubernetesFunctions } from "./library.js";
import { withoutOptionalSyntax } from "./optional.js";

export type Bindings = Record<string, CelInput>;

/** `failed` would fail on the API server too, as when a rule selects an absent field. `unsupported` is our own lack. */
export type Evaluation = { outcome: "value"; value: CelValue } | { outcome: "failed" | "unsupported"; reason: string };

type Program = (bindings: Bindings) => CelResult;

const LACK = /^(?:unbound function|found no matching overload|unresolved attribute)/;

const MAX_PROGRAMS = 10_000;
const programs = new Map<string, Program | undefined>();
let environment: CelEnv | undefined;

/** Evaluates a CEL expression. The first call loads the engine. */
export function evaluate(expression: string, bindings: Bindings): Evaluation {
  if (!programs.has(expression)) {
    if (programs.size >= MAX_PROGRAMS) programs.clear();
    programs.set(expression, compile(expression));
  }
  const program = programs.get(expression);
  if (!program) return { outcome: "unsupported", reason: "we cannot parse it" };
  const value = program(bindings);
  return engines.cel().isCelError(value) ? classify(value) : { outcome: "value", value };
}

function compile(expression: string): Program | undefined {
  const { celEnv, parse, plan } = engines.cel();
  environment ??= celEnv({ funcs: kubernetesFunctions() });
  try {
    return plan(environment, parse(withoutOptionalSyntax(expression)));
  } catch {
    return undefined;
  }
}

/** Other messages of the engine can quote a value, which may be a secret. */
function classify(error: CelError): Evaluation {
  const lack = messagesOf(error).find((message) => LACK.test(message));
  if (lack) return { outcome: "unsupported", reason: lack };
  const { message } = error;
  return { outcome: "failed", reason: /^field not found: \w+$/.test(message) ? message : "a value does not suit it" };
}

/** If both sides of `||` or `&&` fail, the engine gives the first error, with the others as its cause. */
function messagesOf({ message, cause }: CelError): string[] {
  return [message, ...[cause].flat().filter(engines.cel().isCelError).flatMap(messagesOf)];
}
