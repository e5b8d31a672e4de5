// The only types that the engine lets us add are protobuf messages. So each of Kubernetes' types is a message with one
// field, which decides equality. The value itself rides along in a property that protobuf does not see.
import type { CelFunc, CelInput, CelList, CelMap, CelType, CelValue } from "@bufbuild/cel";
import type { Message, Registry } from "@bufbuild/protobuf";
import type { Schema } from "../../definition.js";
import engines from "../../engines.cjs";

const NAMES = [
  "optional_type",
  "net.IP",
  "net.CIDR",
  "kubernetes.Quantity",
  "kubernetes.Semver",
  "kubernetes.URL",
  "kubernetes.NamedFormat",
] as const;

/** A type of Kubernetes whose values we hold as a `T`. */
export interface OpaqueType<T> {
  type(): CelType;
  of(value: T): Message;
  /** What is held by a value that is known to have this type. */
  read(value: CelValue): T;
  is(value: CelValue): boolean;
  /** Defines a method. The engine calls `run` only with arguments of the given types. */
  method(name: string, args: CelType[], run: (value: T, ...args: never[]) => CelInput): CelFunc;
}

/** `identify` gives the same text for equal values, and for no others. */
export function opaqueType<T>(name: (typeof NAMES)[number], identify: (value: T) => string): OpaqueType<T> {
  const type = () => engines.cel().objectType(name);
  const read = (value: CelValue) => (protoOf(value) as Message & { held: T }).held;
  return {
    type,
    read,
    is: (value) => protoOf(value)?.$typeName === name,
    of: (held) => ({
      $typeName: name,
      held,
      get identity() {
        return identify(held);
      },
    }),
    method(method, args, run) {
      const { celMethod, CelScalar } = engines.cel();
      return celMethod(method, type(), args, CelScalar.DYN, function (...values) {
        return run(read(this), ...(values as never[]));
      });
    },
  };
}

/** The methods of a type whose values have an order. `compare` gives -1, 0 or 1. */
export function orderMethods<T>({ method, type, read }: OpaqueType<T>, compare: (a: T, b: T) => number): CelFunc[] {
  return [
    method("compareTo", [type()], (a, b: CelValue) => BigInt(compare(a, read(b)))),
    method("isLessThan", [type()], (a, b: CelValue) => compare(a, read(b)) < 0),
    method("isGreaterThan", [type()], (a, b: CelValue) => compare(a, read(b)) > 0),
  ];
}

/** For a function that fails where its argument cannot be parsed or found. */
export function required<T>(value: T | undefined): T {
  if (value === undefined) throw new Error("there is no such value");
  return value;
}

export function isTypeName(name: string): boolean {
  return /^google\.protobuf\.(?:Duration|Timestamp)$/.test(name) || NAMES.some((ours) => ours === name);
}

export function opaqueRegistry(): Registry {
  const { create, createFileRegistry } = engines.protobuf();
  const { FileDescriptorSetSchema, FieldDescriptorProto_Type } = engines.protobufTypes();
  const field = [{ name: "identity", number: 1, type: FieldDescriptorProto_Type.STRING }];
  const file = NAMES.map((name) => {
    const parts = name.split(".");
    return {
      name,
      package: parts.slice(0, -1).join("."),
      syntax: "proto3",
      messageType: [{ name: required(parts.at(-1)), field }],
    };
  });
  return createFileRegistry(create(FileDescriptorSetSchema, { file }));
}

/** Text that is the same for values that CEL calls equal, so that a search among many takes one step. */
export function identityOf(value: CelValue): string {
  const { isCelList, isCelMap, isCelUint } = engines.cel();
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number" && Number.isInteger(value)) return String(BigInt(value));
  if (isCelUint(value)) return String(value.value);
  if (value instanceof Uint8Array) return `bytes(${value})`;
  if (isCelList(value)) return `[${Array.from(value, identityOf)}]`;
  if (isCelMap(value)) return `{${Array.from(value, (entry) => entry.map(identityOf).join(":")).sort()}}`;
  const message = protoOf(value);
  if (!message) return String(value);
  return `${message.$typeName}(${JSON.stringify(message.identity ?? `${message.seconds} ${message.nanos}`)})`;
}

/** The message behind one of our values, a duration or a timestamp. */
export function protoOf(value: CelValue): (Message & Record<string, unknown>) | undefined {
  return typeof value === "object" && value !== null && "message" in value ? value.message : undefined;
}

/** The schemas of an object's empty lists and maps, which have no item to show their type. */
export const emptySchemas = new WeakMap<CelList | CelMap, Schema>();
