// The engine's string functions and conversions follow JavaScript in places. These replace them with what Go does.
import type { CelFunc, CelInput, CelList, CelType, CelValue } from "@bufbuild/cel";
import engines from "../../engines.cjs";
import { FORMATS } from "../../formats.js";
import { slice } from "./lists.js";
import { protoOf, required } from "./opaque.js";
import { apply } from "./standard.js";

/** CEL's string extension. A position counts code points, and what lies past a limit stays in the last part. */
export function stringFunctions(): CelFunc[] {
  const { celMethod, listType, CelScalar } = engines.cel();
  const { DYN, INT, STRING } = CelScalar;
  const method = (name: string, args: CelType[], run: (text: string, ...args: never[]) => CelInput) =>
    celMethod(name, STRING, args, DYN, function (...values) {
      return run(this, ...(values as never[]));
    });
  return [
    ...engines.celExtensions().strings,
    method("format", [listType(DYN)], format),
    method("charAt", [INT], (text, at: bigint) => required([...text, ""][Number(at)])),
    method("substring", [INT], substring),
    method("substring", [INT, INT], substring),
    method("indexOf", [STRING], indexOf),
    method("indexOf", [STRING, INT], indexOf),
    method("lastIndexOf", [STRING], (text, part: string) => positionOf(text, text.lastIndexOf(part))),
    method("lastIndexOf", [STRING, INT], lastIndexOf),
    method("split", [STRING], split),
    method("split", [STRING, INT], split),
    method("replace", [STRING, STRING], replace),
    method("replace", [STRING, STRING, INT], replace),
  ];
}

/** Hands the engine each argument of a `%s` as text, since the API server writes collections and numbers differently. */
function format(template: string, args: CelList): CelValue {
  const clauses = (template.match(/%(?:\.\d*)?./g) ?? []).filter((clause) => clause !== "%%");
  const prepared = Array.from(args, (value, index) => (clauses[index] === "%s" ? shown(value) : value));
  const own = engines.celExtensions().strings.find(({ name }) => name === "format");
  return callEngine(own, template, engines.cel().celList(prepared));
}

function shown(value: CelValue): CelValue {
  const { isCelList, isCelMap } = engines.cel();
  if (typeof value === "number") return formatDouble(value);
  return isCelList(value) || isCelMap(value) ? literal(value) : protoOf(value) ? apply("string(self)", value) : value;
}

/** A value as it appears inside a collection. */
function literal(value: CelValue): string {
  const { isCelList, isCelMap } = engines.cel();
  if (isCelList(value)) return `[${Array.from(value, literal).join(", ")}]`;
  if (isCelMap(value))
    return `{${Array.from(value, (entry) => entry.map(literal).join(":"))
      .sort()
      .join(", ")}}`;
  if (typeof value === "number") return Number.isFinite(value) ? fixed(value) : `"${formatDouble(value)}"`;
  const text = String(apply("'%s'.format([self])", shown(value)));
  const type = protoOf(value)?.$typeName.replace("google.protobuf.", "").toLowerCase();
  if (type) return `${type}("${text}")`;
  if (value instanceof Uint8Array) return `b${quoted(text)}`;
  return typeof value === "string" ? quoted(text) : text;
}

function fixed(value: number): string {
  if (Object.is(value, -0)) return "-0.000000";
  return Math.abs(value) < 1e21 ? value.toFixed(6) : `${BigInt(value)}.000000`;
}

/** Go also escapes spaces other than U+0020, and what does not print. */
function quoted(text: string): string {
  return JSON.stringify(text).replace(
    /(?=[\x80-\uffff])[\p{C}\p{Z}]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Calls the function of the engine that one of ours replaces. */
function callEngine(
  own: Pick<CelFunc, "call"> | undefined,
  target: CelValue | undefined,
  argument: CelValue,
): CelValue {
  const result = required(own?.call(0, target, [argument]));
  if (engines.cel().isCelError(result)) throw result;
  return result;
}

function substring(text: string, start: bigint, end?: bigint): string {
  const characters = [...text];
  return slice(characters, start, end ?? BigInt(characters.length)).join("");
}

function indexOf(text: string, part: string, from = 0n): bigint {
  return part === "" ? from : positionOf(text, text.indexOf(part, offsetOf(text, from)));
}

function lastIndexOf(text: string, part: string, from: bigint): bigint {
  if (part === "") return from;
  const offset = offsetOf(text, from);
  return offset === text.length ? -1n : positionOf(text, text.lastIndexOf(part, offset));
}

function offsetOf(text: string, position: bigint): number {
  if (position < 0n) throw new Error("the position is negative");
  return [...text].slice(0, Number(position)).join("").length;
}

function positionOf(text: string, offset: number): bigint {
  return BigInt(offset < 0 ? -1 : [...text.slice(0, offset)].length);
}

function split(text: string, separator: string, limit = -1n): string[] {
  return limited(separator === "" ? [...text] : text.split(separator), separator, Number(limit));
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  const parts = old === "" ? ["", ...text, ""] : text.split(old);
  return limited(parts, old, limit < 0n ? -1 : Number(limit) + 1).join(replacement);
}

function limited(parts: string[], separator: string, limit: number): string[] {
  if (limit < 0 || parts.length <= limit) return parts;
  return limit === 0 ? [] : [...parts.slice(0, limit - 1), parts.slice(limit - 1).join(separator)];
}

export function conversionFunctions(): CelFunc[] {
  const { celEnv, celFunc, objectType, CelScalar } = engines.cel();
  const { DOUBLE, DYN, INT, STRING } = CelScalar;
  const standard = celEnv().funcs;
  /** The engine's own conversion, of the text that `prepare` gives. It fails if there is none. */
  const fromText = (name: string, prepare: (text: string) => string | undefined) =>
    celFunc(name, [STRING], DYN, (text) => callEngine(standard.find(name), undefined, required(prepare(text))));
  return [
    fromText("int", (text) => /^[-+]?\d+$/.exec(text)?.[0]),
    fromText("uint", (text) => /^\d+$/.exec(text)?.[0]),
    fromText("bool", (text) => text.replace(/^[TF]$/, (letter) => letter.toLowerCase())),
    fromText("duration", (text) => (/\d/.test(text) ? text.replaceAll("μ", "u") : undefined)),
    fromText("timestamp", (text) =>
      FORMATS.datetime?.test(text) ? text.replace(/[.,](\d{1,9})\d*/, ".$1") : undefined,
    ),
    celFunc("timestamp", [INT], DYN, timestampAt),
    celFunc("double", [STRING], DOUBLE, parseDouble),
    celFunc("string", [DOUBLE], STRING, formatDouble),
    celFunc("string", [objectType("google.protobuf.Duration")], STRING, (duration) => {
      const { seconds, nanos } = required(protoOf(duration));
      return `${(Number(seconds) + Number(nanos) / 1e9).toLocaleString("en", { maximumFractionDigits: 20, useGrouping: false })}s`;
    }),
  ];
}

function timestampAt(seconds: bigint): CelInput {
  if (seconds < -62135596800n || seconds > 253402300799n) throw new Error("the time is out of range");
  return engines.protobufTypes().timestampFromMs(Number(seconds) * 1000);
}

function parseDouble(text: string): number {
  if (/^nan$/i.test(text)) return Number.NaN;
  if (/^[-+]?inf(?:inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  const isDecimal = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i.test(text);
  if (!isDecimal || !Number.isFinite(Number(text))) throw new Error("the text is not a number");
  return Number(text);
}

/** Go's `%g`. */
function formatDouble(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
  if (value === 0) return Object.is(value, -0) ? "-0" : "0";
  const isPlain = Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6;
  return isPlain ? String(value) : value.toExponential().replace(/(?<=e[-+])\d$/, "0$&");
}
