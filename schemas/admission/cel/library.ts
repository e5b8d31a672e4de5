import type { CelFunc, CelList, CelValue } from "@bufbuild/cel";
import engines from "../engines.cjs";
import { FORMATS, isCidr, isIpv4, isIpv6, isRequestUri } from "../formats.js";
import { DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, type NameRule, QUALIFIED_NAME, SERVICE_NAME } from "../names.js";
import { evaluate } from "./evaluate.js";
import { optionalFunctions } from "./optional.js";

const NAMED_FORMATS = new Map<string, NameRule | undefined>([
  ["dns1123Label", DNS_LABEL],
  ["dns1123Subdomain", DNS_SUBDOMAIN],
  ["dns1035Label", SERVICE_NAME],
  ["qualifiedName", QUALIFIED_NAME],
  ["labelValue", LABEL_VALUE],
  ...["byte", "date", "datetime", "uri", "uuid"].map((name) => [name, FORMATS[name]] as const),
]);

/** The functions that Kubernetes adds to CEL, as far as we have them. A rule that calls another draws a warning. */
export function kubernetesFunctions(): CelFunc[] {
  const { celFunc, celMethod, listType, CelScalar } = engines.cel();
  const { BOOL, DYN, INT, STRING } = CelScalar;
  const LIST = listType(DYN);
  return [
    ...engines.celExtensions().strings,
    // The engine's own drops what lies past the limit, as JavaScript does. Go leaves it in the last part.
    celMethod("split", STRING, [STRING, INT], listType(STRING), function (separator, limit) {
      const parts = separator === "" ? [...this] : this.split(separator);
      const last = Number(limit) - 1;
      if (limit < 0n || parts.length <= limit) return parts;
      return limit === 0n ? [] : [...parts.slice(0, last), parts.slice(last).join(separator)];
    }),
    ...optionalFunctions(),
    // A format is its name, and `validate` gives an optional list of complaints.
    ...[...NAMED_FORMATS.keys()].map((name) => celFunc(`format.${name}`, [], STRING, () => name)),
    celMethod("validate", STRING, [STRING], LIST, function (text) {
      const format = NAMED_FORMATS.get(this);
      return format?.test(text) ? [] : [[`must be ${format?.description}`]];
    }),
    celFunc("isIP", [STRING], BOOL, isIp),
    celFunc("isCIDR", [STRING], BOOL, (text) => isCidr(text, isIp) && !/\/0\d/.test(text)),
    celFunc("isURL", [STRING], BOOL, isRequestUri),
    celFunc("sets.contains", [LIST, LIST], BOOL, contains),
    celFunc("sets.equivalent", [LIST, LIST], BOOL, (a, b) => contains(a, b) && contains(b, a)),
    celFunc("sets.intersects", [LIST, LIST], BOOL, (a, b) => holds("self.exists(x, x in other)", a, b)),
    celMethod("isSorted", LIST, [], BOOL, function () {
      return [...this].every((item, index) => index === 0 || !holds("self < other", item, this.get(index - 1) ?? null));
    }),
    celMethod("sum", LIST, [], DYN, function () {
      return this.size === 0 ? 0n : [...this].reduce((sum, item) => apply("self + other", sum, item));
    }),
    celMethod("min", LIST, [], DYN, function () {
      return [...this].reduce((least, item) => (holds("self < other", item, least) ? item : least));
    }),
    celMethod("max", LIST, [], DYN, function () {
      return [...this].reduce((most, item) => (holds("self > other", item, most) ? item : most));
    }),
    celMethod("indexOf", LIST, [DYN], INT, function (wanted) {
      return BigInt([...this].findIndex((item) => holds("self == other", item, wanted)));
    }),
    celMethod("lastIndexOf", LIST, [DYN], INT, function (wanted) {
      return BigInt([...this].findLastIndex((item) => holds("self == other", item, wanted)));
    }),
  ];
}

/** Stricter than the formats: no leading zeros, and no IPv4 address written as IPv6. */
function isIp(text: string): boolean {
  return isIpv4(text) || (isIpv6(text) && !/^\[::ffff:\w+:\w+\]$/.test(new URL(`http://[${text}]`).host));
}

function contains(all: CelList, some: CelList): boolean {
  return holds("other.all(x, x in self)", all, some);
}

function holds(expression: string, self: CelValue, other: CelValue): boolean {
  return apply(expression, self, other) === true;
}

/** Leaves comparing and adding to CEL, which knows how for every type. */
function apply(expression: string, self: CelValue, other: CelValue): CelValue {
  const result = evaluate(expression, { self, other });
  if (result.outcome !== "value") throw new Error(result.reason);
  return result.value;
}
