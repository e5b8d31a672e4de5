import { Kinds } from "../../../../../schemas/kinds.js";
import { Code, kindName, type ResolveContext, type SecretValue } from "../../../../sdk/index.js";
import { CONSUMER_NAMESPACE } from "../../../llm/wire.js";
import type { Envoy, Field, PolicySpec } from "../field.js";
import { discardClientValues, realmRule, resolveGuardHeader } from "../identity-headers.js";
import { headerForParameter, moveToHeaders } from "../query-credentials.js";

const FILTER = "envoy-backends.policy.api-key-auth";
const FIELD = "spec.apiKeyAuth";
const MAX_KEYS = 10_000;
const MAX_KEY_LENGTH = 4096;

/** Envoy names the client only in a header. This one takes the name to the metadata, and goes no further. */
const CONSUMER_HEADER = "x-envoy-backends-consumer";

type Spec = NonNullable<PolicySpec["apiKeyAuth"]>;
type KeySource = NonNullable<Spec["keySources"]>[number];

interface ApiKeys {
  credentials: { client: string; key: SecretValue }[];
  keySources: KeySource[];
  clientIdHeader: string | undefined;
  hideCredentials: boolean;
  /** Where the keys come from. */
  realm: string;
}

/** A policy that disables the field has no `keys`. */
export const apiKeyAuth: Field<{ keys?: ApiKeys }> = {
  name: "apiKeyAuth",

  resolve({ apiKeyAuth: spec = {} }, context, namespace) {
    if (spec.disable) return {};
    const keySources = resolveKeySources(spec.keySources ?? [], context);
    const clientIdHeader = resolveClientIdHeader(spec, keySources, context);
    const credentials = resolveCredentials(spec, context);
    const realm = realmOf(spec, namespace);
    return (
      credentials && {
        keys: { credentials, keySources, clientIdHeader, realm, hideCredentials: !spec.forwardCredential },
      }
    );
  },

  filters: (envoy) => [{ stage: "AuthN", weight: 4, filter: envoy.filterSlot(FILTER) }],

  apply: ({ keys }, envoy) => ({
    filterConfig: { [FILTER]: envoy.runInSlot(...(keys ? authenticate(keys, envoy) : [])) },
  }),
};

function realmOf({ secretRef, secretSelector }: Spec, namespace: string): string {
  if (secretRef) return `${secretRef.namespace ?? namespace}/${secretRef.name}`;
  const labels = Object.entries(secretSelector?.matchLabels ?? {}).map((pair) => pair.join("="));
  return `${namespace}/{${labels.sort().join()}}`;
}

/** Envoy reads only one place of each source, so a source with several places becomes several sources. */
function resolveKeySources(sources: readonly KeySource[], context: ResolveContext): KeySource[] {
  if (sources.length === 0) return [{ header: "api-key" }];
  return sources.flatMap(({ header, query, cookie }, index) => {
    const field = `${FIELD}.keySources[${index}]`;
    if (/[\0\r\n]/.test(cookie ?? ""))
      context.error(Code.InvalidValue, `${field}.cookie`, "a cookie's name holds no control character; remove it");
    return [
      ...(header ? [{ header: resolveGuardHeader(header, `${field}.header`, context) }] : []),
      ...(query ? [{ query }] : []),
      ...(cookie ? [{ cookie }] : []),
    ];
  });
}

function resolveClientIdHeader({ clientIdHeader }: Spec, sources: KeySource[], context: ResolveContext) {
  if (!clientIdHeader) return undefined;
  const field = `${FIELD}.clientIdHeader`;
  const name = resolveGuardHeader(clientIdHeader, field, context);
  if (!sources.some(({ header }) => header === name)) return name;
  return context.error(Code.InvalidValue, field, "this header carries the key; choose another");
}

function resolveCredentials(spec: Spec, context: ResolveContext): ApiKeys["credentials"] | undefined {
  const field = `${FIELD}.${spec.secretRef ? "secretRef" : "secretSelector"}`;
  const entries = readSecrets(spec, field, context);
  if (!entries) return undefined;
  if (entries.length === 0)
    return context.error(Code.InvalidSecret, field, "there is no API key; add one to the Secret");
  if (entries.length > MAX_KEYS)
    return context.error(Code.TooLarge, field, `there are more than ${MAX_KEYS} API keys; use jwtAuth or extAuth`);

  const byKey = new Map<string, ApiKeys["credentials"][number]>();
  for (const { secret, key: client, value: key } of entries) {
    const label = `the API key of "${client}" in the Secret "${secret}"`;
    // Envoy compares the keys as UTF-8, in which all lone surrogates are one character.
    const text = Buffer.from(key.reveal()).toString();
    const owner = byKey.get(text)?.client ?? client;
    if (text.length > MAX_KEY_LENGTH)
      return context.error(Code.TooLarge, field, `${label} has more than ${MAX_KEY_LENGTH} characters; shorten it`);
    if (owner !== client)
      return context.error(Code.InvalidSecret, field, `${label} is also that of "${owner}"; give each its own`);
    if (text !== text.trim())
      context.warn(
        Code.InvalidSecret,
        field,
        `${label} starts or ends with white space, which no header can; remove it`,
      );
    byKey.set(text, { client, key });
  }
  return [...byKey.values()];
}

function readSecrets({ secretRef, secretSelector }: Spec, field: string, context: ResolveContext) {
  if (!secretRef) {
    const { matchLabels = {} } = secretSelector ?? {};
    if (Object.keys(matchLabels).length > 0) return context.secrets({ matchLabels, field });
    const message = "with no label, every value in the namespace's Secrets would be an API key; give a label";
    return context.error(Code.MissingField, `${field}.matchLabels`, message);
  }
  if (kindName(secretRef) === kindName(Kinds.Secret)) return context.secrets({ ...secretRef, field });
  return context.error(Code.InvalidReference, field, "API keys are read only from a Secret; remove group and kind");
}

function authenticate({ credentials, keySources, clientIdHeader, hideCredentials, realm }: ApiKeys, envoy: Envoy) {
  const header = clientIdHeader ?? CONSUMER_HEADER;
  const onHeaderPresent = { metadataNamespace: CONSUMER_NAMESPACE, key: "name" };
  const moved = hideCredentials ? keySources.flatMap(({ query }) => query ?? []) : [];
  return [
    ...discardClientValues(clientIdHeader ? [clientIdHeader] : [], envoy),
    ...moveToHeaders(moved, envoy),
    envoy.httpFilter("api-key-auth", envoy.apiKeyAuth.ApiKeyAuthSchema, {
      credentials: credentials.map(({ client, key }) => ({ client, key: key.reveal() })),
      keySources: keySources.map((one) =>
        one.query && hideCredentials ? { header: headerForParameter(one.query) } : one,
      ),
      forwarding: { header, hideCredentials },
    }),
    envoy.httpFilter("consumer", envoy.headerToMetadata.ConfigSchema, {
      requestRules: [{ header, onHeaderPresent, remove: !clientIdHeader }, realmRule("keys", realm)],
    }),
  ];
}
