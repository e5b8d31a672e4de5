import { writeFileSync } from "node:fs";
import { parse } from "@bufbuild/cel";
import { type Schema, valuesOf } from "../../schemas/admission/definition.js";
import { GENERATED, type Shape } from "./bundled-definitions.js";

type Expr = ReturnType<typeof parse>["expr"];
type Payload<Case> = Extract<Expr["exprKind"], { case: Case }>["value"];

const HEADER = `${GENERATED}
// @ts-nocheck
import * as cel from "../admission/cel/shortcut-runtime.js";
import type { Shortcuts } from "../admission/kind-check.js";
`;

/**
 * Compiles the bundled CEL rules to JavaScript, so that a valid object never needs the CEL engine. The code gives `true`
 * only where the engine would. On anything that it cannot be sure of, it throws, and the engine is asked.
 */
export function generateRules(shapes: readonly Shape[]): void {
  const rules = new Set(shapes.flatMap(({ schema }) => rulesOf(schema)).filter((rule) => !rule.includes("oldSelf")));
  const entries = [...rules].map(
    (rule) => `  [${JSON.stringify(rule)},\n    (self) => ${compile(parse(rule).expr)}],\n`,
  );
  writeFileSync(
    "schemas/generated/rules.ts",
    `${HEADER}\nexport const shortcuts: Shortcuts = new Map([\n${entries.join("")}]);\n`,
  );
}

function rulesOf(schema: Schema | undefined): string[] {
  if (!schema) return [];
  const children = [schema.items, valuesOf(schema), ...Object.values(schema.properties ?? {})];
  return [...(schema["x-kubernetes-validations"] ?? []).map(({ rule }) => rule), ...children.flatMap(rulesOf)];
}

function compile(expr: Expr | undefined): string {
  const kind = expr?.exprKind;
  switch (kind?.case) {
    case "constExpr":
      return constant(kind.value);
    case "identExpr":
      return variable(kind.value.name);
    case "listExpr":
      return `[${kind.value.elements.map(compile).join(", ")}]`;
    case "selectExpr":
      return select(kind.value);
    case "callExpr":
      return call(kind.value);
    case "comprehensionExpr":
      return comprehension(kind.value);
    default:
      throw new Error(`a bundled rule has a ${kind?.case}, which has no JavaScript form yet`);
  }
}

function constant({ constantKind: { value } }: Payload<"constExpr">): string {
  return typeof value === "bigint" ? String(value) : JSON.stringify(value);
}

function variable(name: string): string {
  return name.replace("@", "$");
}

function select({ operand, field, testOnly }: Payload<"selectExpr">): string {
  const access = `${compile(operand)}.${field.replace(/^__(\w+)__$/, "$1")}`;
  return testOnly ? `(${access} !== undefined)` : `cel.present(${access})`;
}

const INFIX = new Set(["&&", "||", "<", "<=", ">", ">="]);
const RUNTIME: Readonly<Record<string, string>> = {
  "_==_": "cel.equals",
  "_!=_": "!cel.equals",
  "_+_": "cel.add",
  "_[_]": "cel.index",
  "@in": "cel.isIn",
  duration: "cel.duration",
  matches: "cel.matches",
  size: "cel.size",
  split: "cel.split",
  sum: "cel.sum",
};

function call({ function: name, target, args }: Payload<"callExpr">): string {
  const operands = (target ? [target, ...args] : args).map(compile);
  const operator = name.slice(1, -1);
  if (INFIX.has(operator)) return `(${operands.join(` ${operator} `)})`;
  if (name === "!_") return `!${operands[0]}`;
  if (name === "_?_:_") return `(${operands[0]} ? ${operands[1]} : ${operands[2]})`;
  if (name === "@not_strictly_false") return `${operands[0]}`;
  if (!RUNTIME[name]) throw new Error(`a bundled rule calls ${name}, which has no JavaScript form yet`);
  return `${RUNTIME[name]}(${operands.join(", ")})`;
}

function comprehension(loop: Payload<"comprehensionExpr">): string {
  const [total, item] = [variable(loop.accuVar), variable(loop.iterVar)];
  const body = `if (!${compile(loop.loopCondition)}) break; ${total} = ${compile(loop.loopStep)};`;
  const run = `for (const ${item} of cel.range(${compile(loop.iterRange)})) { ${body} } return ${compile(loop.result)};`;
  return `((${total}) => { ${run} })(${compile(loop.accuInit)})`;
}
