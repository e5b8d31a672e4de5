import {
  Code,
  checkHeaderName,
  checkHeaderValue,
  literalFormat,
  type ResolveContext,
  SecretValue,
  whyUnchangeable,
} from "../../../../sdk/index.js";
import type { Envoy, Field, PolicySpec } from "../field.js";
import { MAX_NAME_LENGTH } from "../identity-headers.js";
import { type Layers, layered, oneLayer } from "../levels.js";

/** It is no slot, since a slot would miss the replies of the guards before it, such as a 401. */
const FILTER = "envoy-backends.policy.headers";
/** Default output hides the header values of a filter whose name ends in `.secret`. */
const FILTER_WITH_SECRETS = `${FILTER}.secret`;

/** Envoy rejects a longer value, counted after each `%` is doubled. */
const MAX_VALUE_BYTES = 16_384;
/** For each side. Only whole Secrets can make this many. */
const MAX_CHANGES = 100;

type Side = "request" | "response";
type ChangesSpec = NonNullable<NonNullable<PolicySpec["headerModifiers"]>[Side]>;
type HeaderSpec = NonNullable<ChangesSpec["set"]>[number];
type Header = { name: string; value: string | SecretValue };
type Change = ({ verb: "add" | "set" } & Header) | { verb: "remove"; name: string };

export const headerModifiers: Field<Layers<Record<Side, Change[]>>> = {
  name: "headerModifiers",

  resolve(spec, context) {
    const changes = (side: Side) => resolveChanges(spec.headerModifiers?.[side] ?? {}, side, context);
    return oneLayer({ request: changes("request"), response: changes("response") });
  },

  ...layered(),

  // These follow the backends' filters that screen the client's headers, which would take a policy's values for the client's.
  filters: ({ httpFilter, headerMutation }) =>
    [FILTER, FILTER_WITH_SECRETS].map((name) => ({
      stage: "Route",
      weight: 0.5,
      filter: httpFilter(name, headerMutation.HeaderMutationSchema),
    })),

  /** The Gateway's changes come last, so that no route can undo them. */
  apply(layers, envoy) {
    const request = layers.flatMap(({ value }) => value.request);
    const response = layers.flatMap(({ value }) => value.response);
    const hasSecrets = [...request, ...response].some((one) => "value" in one && one.value instanceof SecretValue);
    const mutations = {
      requestMutations: request.map((change) => mutation(change, envoy)),
      responseMutations: response.map((change) => mutation(change, envoy)),
    };
    const config = envoy.pack(envoy.headerMutation.HeaderMutationPerRouteSchema, { mutations });
    return { filterConfig: { [hasSecrets ? FILTER_WITH_SECRETS : FILTER]: config } };
  },
};

function resolveChanges(spec: ChangesSpec, side: Side, context: ResolveContext): Change[] {
  const sideField = `spec.headerModifiers.${side}`;
  const written = (["add", "set"] as const).flatMap((verb) =>
    (spec[verb] ?? []).flatMap((entry, index) => {
      const field = `${sideField}.${verb}[${index}]`;
      return resolveHeaders(entry, field, context).map((header) => ({ field, change: { verb, ...header } }));
    }),
  );
  const removed = (spec.remove ?? []).map((name, index) => ({
    field: `${sideField}.remove[${index}]`,
    change: { verb: "remove", name } as const,
  }));
  const all = [...written, ...removed];
  if (all.length > MAX_CHANGES) {
    const message = `with the keys of its Secrets, this changes more than ${MAX_CHANGES} headers; name the keys to use`;
    return context.error(Code.TooLarge, sideField, message) ?? [];
  }
  return all.flatMap(({ field, change }) => (checkChange(change, side, field, context) ? change : []));
}

/** The header's name and the Secret's key each default to the other. With neither, every key becomes a header. */
function resolveHeaders({ name, value, secretRef }: HeaderSpec, entryField: string, context: ResolveContext): Header[] {
  if (!secretRef) return [{ name: name ?? "", value: value ?? "" }];
  const reference = { name: secretRef.name, namespace: secretRef.namespace, field: `${entryField}.secretRef` };
  const key = secretRef.key ?? name;
  const entries = key ? [{ key, value: context.secret({ ...reference, key }) }] : (context.secrets(reference) ?? []);
  // A Secret that was made from a file usually ends with a line break.
  return entries.flatMap(({ key, value }) =>
    value ? { name: name ?? key, value: new SecretValue(value.reveal().trim()) } : [],
  );
}

/** Reports what is wrong with a change, and says whether Envoy would make it. */
function checkChange(change: Change, side: Side, field: string, context: ResolveContext): boolean {
  const { name, verb } = change;
  checkHeaderName(name, field, context);
  if (name.length > MAX_NAME_LENGTH) {
    context.error(Code.TooLarge, field, `the name is longer than ${MAX_NAME_LENGTH} characters; shorten it`);
  }
  if (name.toLowerCase() === "host") {
    context.error(Code.InvalidValue, field, "Envoy lets no header filter change Host; use URLRewrite's hostname");
  }
  if (change.verb !== "remove") checkValue(change, field, context);
  const reason = whyUnchangeable(name, side, verb === "remove" ? verb : "write");
  if (reason)
    context.warn(Code.IgnoredField, field, `a policy cannot ${verb} ${name}, as ${reason}; remove this entry`);
  return !reason;
}

function checkValue({ name, value }: Header, field: string, context: ResolveContext): void {
  const what = `the value of ${name}`;
  checkHeaderValue(revealed(value), field, context, what);
  if (Buffer.byteLength(literalFormat(revealed(value))) > MAX_VALUE_BYTES) {
    context.error(Code.TooLarge, field, `${what} is longer than ${MAX_VALUE_BYTES} bytes; shorten it`);
  }
  if (typeof value === "string" && /%[A-Z_]{3,}(?:\([^)]*\))?(?::\d+)?%/.test(value)) {
    context.warn(Code.IgnoredField, field, `${what} is sent as it is written: Envoy's %COMMAND%s are not expanded`);
  }
}

function mutation(change: Change, { core }: Envoy) {
  if (change.verb === "remove") return { action: { case: "remove", value: change.name } } as const;
  const { APPEND_IF_EXISTS_OR_ADD, OVERWRITE_IF_EXISTS_OR_ADD } = core.HeaderValueOption_HeaderAppendAction;
  const header = { key: change.name, value: literalFormat(revealed(change.value)) };
  const appendAction = change.verb === "add" ? APPEND_IF_EXISTS_OR_ADD : OVERWRITE_IF_EXISTS_OR_ADD;
  return { action: { case: "append", value: { header, appendAction } } } as const;
}

function revealed(value: Header["value"]): string {
  return typeof value === "string" ? value : value.reveal();
}
