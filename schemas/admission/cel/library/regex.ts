import type { CelFunc } from "@bufbuild/cel";
import type { RE2JS } from "@bufbuild/re2";
import engines from "../../engines.cjs";
import { searchAll } from "../../regex-search.js";

const MAX_PATTERNS = 1000;
const patterns = new Map<string, RE2JS>();

export function regexFunctions(): CelFunc[] {
  const { celFunc, celMethod, CelScalar } = engines.cel();
  const { BOOL, DYN, INT, STRING } = CelScalar;
  return [
    celFunc("matches", [STRING, STRING], BOOL, (text, source) => compile(source).test(text)),
    celMethod("matches", STRING, [STRING], BOOL, function (source) {
      return compile(source).test(this);
    }),
    celMethod("find", STRING, [STRING], STRING, function (source) {
      return findAll(this, source, 1)[0] ?? "";
    }),
    celMethod("findAll", STRING, [STRING], DYN, function (source) {
      return findAll(this, source, -1);
    }),
    celMethod("findAll", STRING, [STRING, INT], DYN, function (source, limit) {
      return findAll(this, source, Number(limit));
    }),
  ];
}

function compile(source: string): RE2JS {
  if (patterns.size >= MAX_PATTERNS) patterns.clear();
  const pattern = patterns.get(source) ?? engines.re2().RE2JS.compile(source);
  patterns.set(source, pattern);
  return pattern;
}

function findAll(text: string, source: string, limit: number): string[] {
  const characters = [...text];
  return searchAll(compile(source), characters, limit).map(([start, end]) => characters.slice(start, end).join(""));
}
