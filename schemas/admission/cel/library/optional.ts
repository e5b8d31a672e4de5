import type { CelFunc, CelInput, CelList, CelValue } from "@bufbuild/cel";
import engines from "../../engines.cjs";
import { emptySchemas, identityOf, opaqueType, protoOf, required } from "./opaque.js";

/** An optional holds a list of at most one item. */
const OPTIONAL = opaqueType<CelList>("optional_type", identityOf);

export function optionalOf(value: CelInput | undefined): CelInput {
  return OPTIONAL.of(engines.cel().celList(value === undefined ? [] : [value]));
}

/** CEL's optional values, and the selections that syntax.ts turns into calls. */
export function optionalFunctions(): CelFunc[] {
  const { celFunc, celMethod, listType, mapType, CelScalar } = engines.cel();
  const { BOOL, DYN, STRING } = CelScalar;
  const LIST = listType(DYN);
  return [
    celFunc("optional.of", [DYN], DYN, optionalOf),
    celFunc("optional.ofNonZeroValue", [DYN], DYN, (value) => optionalOf(isZero(value) ? undefined : value)),
    celFunc("optional.none", [], DYN, () => optionalOf(undefined)),
    OPTIONAL.method("hasValue", [], (held) => held.size > 0),
    OPTIONAL.method("value", [], (held) => required(held.get(0))),
    celFunc("optional.unwrap", [LIST], LIST, unwrap),
    celMethod("unwrapOpt", LIST, [], LIST, function () {
      return unwrap(this);
    }),
    celMethod("first", LIST, [], DYN, function () {
      return optionalOf(lookUp(this, 0n));
    }),
    celMethod("last", LIST, [], DYN, function () {
      return optionalOf(lookUp(this, BigInt(this.size - 1)));
    }),
    celFunc("__has", [DYN, STRING], BOOL, (operand, field) => lookUp(operand, field) !== undefined),
    celFunc("__field", [DYN, STRING], DYN, (operand, field) => select(operand, field, `field not found: ${field}`)),
    celFunc("__index", [DYN, DYN], DYN, (operand, key) => select(operand, key, "no such key or index")),
    celFunc("__optionalIndex", [DYN, DYN], DYN, (operand, key) => optionalOf(lookUp(operand, key))),
    celFunc("__unwrapValues", [mapType(DYN, DYN)], DYN, (map) => {
      return new Map([...map].flatMap(([key, optional]) => unwrap([optional]).map((value) => [key, value] as const)));
    }),
  ];
}

function unwrap(optionals: Iterable<CelValue>): CelValue[] {
  return [...optionals].flatMap((optional) => [...OPTIONAL.read(optional)]);
}

function select(operand: CelValue, key: CelValue, complaint: string): CelInput {
  const found = lookUp(operand, key);
  if (OPTIONAL.is(operand)) return optionalOf(found);
  if (found === undefined) throw new Error(complaint);
  return found;
}

function lookUp(operand: CelValue | undefined, key: CelValue): CelValue | undefined {
  const { isCelList, isCelMap, isCelUint } = engines.cel();
  if (isCelMap(operand)) return operand.get(key as string);
  if (isCelList(operand)) return operand.get(Number(isCelUint(key) ? key.value : key));
  return operand && OPTIONAL.is(operand) ? lookUp(OPTIONAL.read(operand).get(0), key) : undefined;
}

function isZero(value: CelValue): boolean {
  const { isCelList, isCelMap } = engines.cel();
  // The API server never counts a list or map of the object as zero, but only one that the rule has made.
  if (isCelList(value) || isCelMap(value)) return value.size === 0 && !emptySchemas.has(value);
  const message = protoOf(value);
  // Go's zero time is the start of the year 1.
  const zero = message?.$typeName === "google.protobuf.Timestamp" ? -62135596800n : 0n;
  if (message) return message.seconds === zero && message.nanos === 0;
  return ["0", '""', "false", "null", "bytes()"].includes(identityOf(value));
}
