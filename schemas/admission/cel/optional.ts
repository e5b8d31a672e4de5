// The engine has no optional values, so a list of at most one item stands for one. The API server has checked the
// rule's types, so these methods never meet a real list.
import type { CelFunc, CelMap, CelValue } from "@bufbuild/cel";
import engines from "../engines.cjs";

const STRING = /[rR](?:"[^"]*"|'[^']*')|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/;
const FIELDS = /(?:\.\??\w+\b(?!\s*\())*/;

/** Turns `a.?b.c`, which the engine cannot parse, into calls. If `oldSelf` is optional, its fields are too. */
export function withoutOptionalSyntax(expression: string, isOldOptional = false): string {
  const start = isOldOptional ? /(?=\.\?)|(?<=\boldSelf)/ : /(?=\.\?)/;
  const selections = new RegExp(`${STRING.source}|(?:${start.source})(${FIELDS.source})`, "g");
  return expression.replace(
    selections,
    (all, fields?: string) => fields?.replace(/\.\??(\w+)/g, '.optionalField("$1")') ?? all,
  );
}

export function withoutStrings(expression: string): string {
  return expression.replace(new RegExp(STRING, "g"), "");
}

export function optionalFunctions(): CelFunc[] {
  const { celFunc, celMethod, isCelMap, listType, mapType, CelScalar } = engines.cel();
  const { BOOL, DYN, STRING: TEXT } = CelScalar;
  const OPTIONAL = listType(DYN);
  const fieldOf = (object: CelMap, name: string): CelValue[] =>
    [object.get(name)].filter((value) => value !== undefined);
  return [
    celFunc("optional.of", [DYN], OPTIONAL, (value) => [value]),
    celFunc("optional.none", [], OPTIONAL, () => []),
    celMethod("optionalField", mapType(DYN, DYN), [TEXT], OPTIONAL, function (name) {
      return fieldOf(this, name);
    }),
    celMethod("optionalField", OPTIONAL, [TEXT], OPTIONAL, function (name) {
      return [...this].filter(isCelMap).flatMap((object) => fieldOf(object, name));
    }),
    celMethod("hasValue", OPTIONAL, [], BOOL, function () {
      return this.size > 0;
    }),
    celMethod("value", OPTIONAL, [], DYN, function () {
      if (this.size === 0) throw new Error("the optional has no value");
      return this.get(0) ?? null;
    }),
    celMethod("orValue", OPTIONAL, [DYN], DYN, function (fallback) {
      return this.size > 0 ? (this.get(0) ?? null) : fallback;
    }),
    celMethod("or", OPTIONAL, [OPTIONAL], OPTIONAL, function (other) {
      return this.size > 0 ? this : other;
    }),
  ];
}
