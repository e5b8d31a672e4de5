import type { DescMessage, Message, Registry } from "@bufbuild/protobuf";
import { AnySchema } from "@bufbuild/protobuf/wkt";
import { type DumpOptions, dump, Schema, Type } from "js-yaml";
import { ClusterSchema } from "../../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
import { ClusterLoadAssignmentSchema } from "../../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
import { ListenerSchema } from "../../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
import { RouteConfigurationSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { HttpFilterSchema } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { SecretSchema } from "../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
import { registry as ourRegistry } from "../envoy/registry.js";
import type { BackendTranslation, Translation } from "../translation.js";
import { ProtoJson } from "./proto-json.js";
import { BACKEND_SECTIONS, chooseSections, type OutputSection, SECTIONS } from "./sections.js";
import { stringifyWithSecrets } from "./settings-text.js";

/** The syntax that `serialize` prints. */
export type Format = "yaml" | "json";

/** The settings of `serialize`. */
export interface SerializeOptions {
  /** The default is `yaml`. */
  format?: Format;
  /** The sections to print, such as `["clusters", "routes"]`. They keep their usual order. The default is all. */
  only?: readonly OutputSection[];
  /** Prints secrets in the clear. By default each is `[redacted]`. */
  showSecrets?: boolean;
  /** Needed if a plugin packs types that our bindings lack: `createRegistry(registry, yourFile)`. */
  registry?: Registry;
}

/**
 * A translation as text, for a golden file: protos as proto JSON, and statuses but no diagnostics, as those hold paths.
 * The same objects give the same bytes, in any order and on any machine.
 *
 * @throws RangeError if `only` is empty, or names a section that this kind of translation lacks.
 */
export function serialize(translation: Translation | BackendTranslation, options: SerializeOptions = {}): string {
  return [...print(documentOf(translation, options), options.format ?? "yaml")].join("");
}

/** What `serialize` prints, as plain data. A section that is left out costs nothing. */
export function documentOf(translation: Translation | BackendTranslation, options: SerializeOptions): object {
  const { showSecrets, registry = ourRegistry, only } = options;
  const converter = new ProtoJson({ registry, showSecrets });
  const protoJson: ToProtoJson = (schema) => (message) => converter.of(schema, message);
  const common = {
    clusters: () => translation.clusters.map(protoJson(ClusterSchema)),
    endpoints: () => translation.endpoints.map(protoJson(ClusterLoadAssignmentSchema)),
    processor: () => (showSecrets ? revealed(translation.processor) : translation.processor),
    kubernetes: () => translation.kubernetes,
  };
  return "statuses" in translation
    ? write(chooseSections(SECTIONS, only), { ...common, ...gatewaySections(translation, protoJson) })
    : write(chooseSections(BACKEND_SECTIONS, only), { ...common, ...backendSections(translation, protoJson) });
}

type ToProtoJson = (schema: DescMessage) => (message: Message) => unknown;

function gatewaySections({ listeners, routes, secrets, statuses }: Translation, protoJson: ToProtoJson) {
  return {
    listeners: () => listeners.map(protoJson(ListenerSchema)),
    routes: () => routes.map(protoJson(RouteConfigurationSchema)),
    secrets: () => secrets.map(protoJson(SecretSchema)),
    statuses: () => statuses,
  };
}

function backendSections({ filters, target, status }: BackendTranslation, protoJson: ToProtoJson) {
  return {
    filters: () => filters.map((one) => ({ ...one, filter: protoJson(HttpFilterSchema)(one.filter) })),
    target() {
      const configs = Object.entries(target?.filterConfig ?? {});
      const filterConfig = Object.fromEntries(configs.map(([name, config]) => [name, protoJson(AnySchema)(config)]));
      return target && { ...target, filterConfig };
    },
    status: () => status,
  };
}

function write<Name extends string>(names: readonly Name[], writers: Record<Name, () => unknown>): object {
  return Object.fromEntries(names.map((name) => [name, writers[name]()]));
}

function revealed(value: object): unknown {
  return JSON.parse(stringifyWithSecrets(value, (secret) => secret.reveal()));
}

/** A mapping as text, one resource at a time, so that the text of a large one is never held whole. */
export function print(document: object, format: Format): Iterable<string> {
  const sections = Object.entries(document).filter(([, value]) => value !== undefined);
  if (sections.length === 0) return ["{}\n"];
  return format === "json" ? printJson(sections) : printYaml(sections);
}

function* printJson(sections: [string, unknown][]): Generator<string> {
  const json = (value: unknown, newLine: string) => JSON.stringify(value, undefined, 2).replaceAll("\n", newLine);
  for (const [index, [key, value]] of sections.entries()) {
    yield `${index === 0 ? "{" : ","}\n  ${JSON.stringify(key)}: `;
    if (hasItems(value)) {
      for (const [at, item] of value.entries()) yield `${at === 0 ? "[" : ","}\n    ${json(item, "\n    ")}`;
      yield "\n  ]";
    } else yield json(value, "\n  ");
  }
  yield "\n}\n";
}

function* printYaml(sections: [string, unknown][]): Generator<string> {
  const style = yamlStyle();
  for (const [key, value] of sections) {
    if (hasItems(value)) {
      for (const [at, item] of value.entries()) {
        const text = dump({ [key]: [item] }, style);
        yield at === 0 ? text : text.slice(text.indexOf("\n") + 1);
      }
    } else yield dump({ [key]: value }, style);
  }
}

function hasItems(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > 0;
}

/**
 * Each distinct scalar is dumped once, as thousands of resources repeat a few keys and values. Text of several lines
 * stays on one line, and a secret prints as its `toJSON`, which js-yaml would not call.
 */
function yamlStyle(): DumpOptions {
  const written = new Map<unknown, string>();
  const scalar = new Type("!scalar", {
    kind: "scalar",
    predicate: (value: unknown) =>
      typeof value === "object" ? value === null || hasToJson(value) : value !== undefined,
    represent(value: unknown) {
      const text = written.get(value) ?? dumpScalar(value);
      written.set(value, text);
      return text;
    },
  });
  return { schema: new Schema({ implicit: [scalar] }), noRefs: true };
}

function dumpScalar(value: unknown): string {
  const plain = typeof value === "object" ? JSON.parse(JSON.stringify(value)) : value;
  const forceQuotes = typeof plain === "string" && plain.includes("\n");
  return dump(plain, { lineWidth: -1, quotingType: '"', forceQuotes }).slice(0, -1);
}

function hasToJson(value: object): boolean {
  return "toJSON" in value && typeof value.toJSON === "function";
}
