import type { JsonObject, JsonValue } from "@bufbuild/protobuf";
import { CONSUMER_NAMESPACE, JWT_NAMESPACE } from "../../../translators/plugins/llm/wire.js";

/** The client that apiKeyAuth or jwtAuth has named. */
export interface Consumer {
  /** The name of its API key, or else its token's `sub`. */
  name: string;
  /** Who gave it that name: the Secrets of an API key, or a namespace and an issuer. */
  realm: string;
  /** Differs between namesakes of two realms. Budgets and turns go by this. */
  id: string;
}

/** Reads the dynamic metadata of `CONSUMER_NAMESPACES`, which only a guard writes. */
export function consumerOf(metadata: Record<string, JsonObject> = {}): Consumer | undefined {
  const { name, keys, jwt } = metadata[CONSUMER_NAMESPACE] ?? {};
  if (isText(name)) return consumer(name, `apiKey:${keys ?? ""}`);
  const { sub, iss } = Object(metadata[JWT_NAMESPACE]?.payload) as JsonObject;
  if (!(isText(jwt) && isText(sub))) return undefined;
  // Whoever can write a GatewayExtension can have it trust tokens that name any issuer, so its namespace counts too.
  return consumer(sub, isText(iss) ? `jwt:${jwt.split("/")[0]}:${iss}` : `jwt:${jwt}`);
}

function consumer(name: string, realm: string): Consumer {
  return { name, realm, id: JSON.stringify([realm, name]) };
}

function isText(value: JsonValue | undefined): value is string {
  return typeof value === "string" && value !== "";
}
