import type { DescField, DescMessage, JsonObject, JsonValue, Registry } from "@bufbuild/protobuf";
import { REDACTED } from "../secret-value.js";

/** Secret too, though Envoy does not mark them so: Lambda's keys, and a certificate that came out of a Secret. */
const UNMARKED = new Set([
  "envoy.extensions.filters.http.aws_lambda.v3.Config.credentials",
  "envoy.extensions.transport_sockets.tls.v3.TlsCertificate.certificate_chain",
]);

const fieldsByJsonName = new WeakMap<DescMessage, Map<string, DescField>>();

/** Replaces, in place, the secrets in a message's proto JSON. Returns whether there were any. */
export function redact(json: JsonValue, schema: DescMessage, registry: Registry): boolean {
  if (!isObject(json)) return false;
  if (schema.typeName === "google.protobuf.Any") {
    const packed = registry.getMessage(String(json["@type"]).replace(/^.*\//, ""));
    return packed !== undefined && packed !== schema && redact(json, packed, registry);
  }
  let found = false;
  for (const [key, value] of Object.entries(json)) {
    const field = fieldsOf(schema).get(key);
    if (!field) continue;
    if (isSecret(field)) {
      json[key] = masked(value);
      found = true;
    } else if (field.message) {
      const items = field.fieldKind === "message" ? [value] : Object.values(value ?? {});
      for (const item of items) found = redact(item, field.message, registry) || found;
    }
  }
  return found;
}

function fieldsOf(schema: DescMessage): Map<string, DescField> {
  const known = fieldsByJsonName.get(schema);
  if (known) return known;
  // The JSON of a Struct has the user's keys, not its fields' names.
  const fields = schema.typeName.startsWith("google.protobuf.") ? [] : schema.fields;
  const relevant = fields.filter((field) => field.message || isSecret(field));
  const byName = new Map(relevant.map((field) => [field.jsonName, field]));
  fieldsByJsonName.set(schema, byName);
  return byName;
}

function isSecret({ proto, parent, name }: DescField): boolean {
  return proto.options?.debugRedact === true || UNMARKED.has(`${parent.typeName}.${name}`);
}

/** The shape stays, so that a golden file still shows which secrets are set. */
function masked(value: JsonValue): JsonValue {
  if (Array.isArray(value)) return value.map(masked);
  if (!isObject(value)) return REDACTED;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, masked(inner)]));
}

function isObject(value: JsonValue): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
