import engines from "../../schemas/admission/engines.cjs";
import type { Expr, Expr_Call } from "../../schemas/generated/proto/google/api/expr/v1alpha1/syntax_pb.js";
import { Code } from "./codes.js";
import { checkRegex } from "./regex.js";
import { createProblemLog, type Reporter } from "./reporter.js";

/** Protobuf reads 100 nested messages. A level takes up to three, and the config around the expression some more. */
const MAX_DEPTH = 24;

/** CEL's own limit on a regular expression, which no runtime setting raises. */
const MAX_PROGRAM_SIZE = 100;

/** In a compiled regular expression: the code of a branch, and the flag of a character of either case. */
const [BRANCH, FOLDS_CASE] = [1, 1];

const ATTRIBUTES = [
  ...["request", "response", "connection", "upstream", "source", "destination"],
  ...["metadata", "filter_state", "upstream_filter_state", "xds"],
];
const TYPES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

const TIME_PARTS = ["FullYear", "Month", "Date", "DayOfMonth", "DayOfWeek", "DayOfYear"];
const TIME_UNITS = ["Hours", "Minutes", "Seconds", "Milliseconds"];

/** The functions of Envoy's CEL, each with its number of arguments. A method starts with a dot. */
const FUNCTIONS = new Set([
  ...["size", "bool", "bytes", "double", "duration", "dyn", "int", "timestamp", "type", "uint"].map(
    (name) => `${name}/1`,
  ),
  ...["contains", "startsWith", "endsWith", "matches"].flatMap((name) => [`${name}/2`, `.${name}/1`]),
  ...[...TIME_PARTS, ...TIME_UNITS].flatMap((part) => [`.get${part}/0`, `.get${part}/1`]),
  ".size/0",
]);

/** The parser gives operators names such as `_==_`, `!_` and `@in`, which no function can have. */
const OPERATOR = /\W/;

/**
 * The syntax tree of a CEL condition on a request, or `undefined` after an error. Envoy rejects a whole route table for
 * one expression that it cannot plan. The parser is loaded on first use.
 */
export function parseCelCondition(text: string, field: string, reporter: Reporter): Expr | undefined {
  const fail = (message: string) => reporter.error(Code.InvalidValue, field, message);
  let root: Expr;
  try {
    // The parser's messages are Envoy's under another package name, and `create` copies them field by field.
    root = engines.cel().parse(text).expr as unknown as Expr;
  } catch (error) {
    const reason = error instanceof RangeError ? "it is nested too deeply" : (error as Error).message;
    return fail(`this is not a CEL expression (${reason.replace(/^<input>:| but expecting.*/gs, "")}); correct it`);
  }
  let level = [root];
  for (let depth = 0; level.length > 0; depth++, level = level.flatMap(celOperands)) {
    if (depth === MAX_DEPTH)
      return fail(`this is nested more than ${MAX_DEPTH} deep; split it into several expressions`);
    for (const node of level) {
      const fault = faultOf(node);
      if (fault) return fail(fault);
    }
  }
  return root;
}

/** The expressions directly below one. */
export function celOperands({ exprKind: { case: kind, value } }: Expr): Expr[] {
  if (kind === "selectExpr") return [value.operand ?? []].flat();
  if (kind === "callExpr") return [value.target ?? [], value.args].flat();
  if (kind === "listExpr") return value.elements;
  if (kind !== "structExpr") return [];
  return value.entries.flatMap(({ keyKind, value }) =>
    [keyKind.case === "mapKey" ? keyKind.value : [], value ?? []].flat(),
  );
}

function faultOf({ exprKind: { case: kind, value } }: Expr): string | undefined {
  switch (kind) {
    case "comprehensionExpr":
      return "Envoy's CEL has no all, exists, exists_one, filter or map; use the operator in";
    case "structExpr":
      return value.messageName ? "Envoy's CEL builds no messages; use a map" : undefined;
    case "identExpr":
      if (ATTRIBUTES.includes(value.name) || TYPES.includes(value.name)) return undefined;
      return `Envoy has no attribute "${value.name}"; start from one of ${ATTRIBUTES.join(", ")}`;
    case "callExpr":
      if (!OPERATOR.test(value.function) && !FUNCTIONS.has(signatureOf(value)))
        return `Envoy's CEL has no function "${value.function}" with these arguments; do without it`;
      return value.function === "matches" ? faultOfPattern(value.args.at(-1)) : undefined;
    case "constExpr": {
      const { case: type, value: number } = value.constantKind;
      if (typeof number !== "bigint") return undefined;
      const fitted = type === "uint64Value" ? BigInt.asUintN(64, number) : BigInt.asIntN(64, number);
      return fitted === number ? undefined : "a number here does not fit in 64 bits; write a smaller one";
    }
    default:
      return undefined;
  }
}

function signatureOf({ target, function: name, args }: Expr_Call): string {
  return `${target ? "." : ""}${name}/${args.length}`;
}

/** Envoy compiles a pattern that it can work out beforehand, so only a literal one can be vouched for. */
function faultOfPattern(argument: Expr | undefined): string | undefined {
  const constant = argument?.exprKind.case === "constExpr" ? argument.exprKind.value.constantKind : undefined;
  if (constant?.case !== "stringValue") return "the pattern of matches is computed; write it as one string";
  const log = createProblemLog();
  checkRegex(constant.value, "", log);
  const fault = log.problems[0]?.message;
  if (fault || programSize(constant.value) <= MAX_PROGRAM_SIZE) return fault;
  return `Envoy's CEL takes a regular expression of ${MAX_PROGRAM_SIZE} instructions at most; split it, or use startsWith`;
}

/** An upper bound of what RE2 makes of a pattern when it matches UTF-8. Two instructions find where a match starts. */
function programSize(pattern: string): number {
  let size = 2;
  for (const { op, arg, runes } of engines.re2().RE2JS.compile(pattern).re2().prog.inst) {
    if (runes.length === 0) size += op === BRANCH ? 2 : 1;
    else if (runes.length === 1) size += Buffer.byteLength(String.fromCodePoint(...runes)) * (arg & FOLDS_CASE ? 5 : 1);
    else for (let at = 0; at < runes.length; at += 2) size += rangeSize(runes[at] ?? 0, runes[at + 1] ?? 0);
  }
  return size;
}

function rangeSize(first: number, last: number): number {
  if (last < 0x80) return 1;
  return first <= 0x80 && last === 0x10ffff ? 8 : 30;
}
