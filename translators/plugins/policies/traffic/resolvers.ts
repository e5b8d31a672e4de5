import { type GatewayExtension, Kinds, type TrafficPolicy } from "../../../../schemas/kinds.js";
import {
  Code,
  type PolicyResolver,
  qualifiedName,
  type ResolveContext,
  type Resolver,
  valueAt,
} from "../../../sdk/index.js";
import type { ExtensionModel, PolicySpec } from "./field.js";
import { FIELDS } from "./fields/index.js";

/** The model of each field that a policy sets, by the field's name. */
export type TrafficModel = Record<string, object>;

/** A request is served no differently without these. */
const OBSERVING_FIELDS = ["tracing"];

export const trafficPolicyResolver: PolicyResolver<TrafficPolicy, TrafficModel> = {
  ...Kinds.TrafficPolicy,
  attachesTo: [Kinds.Gateway, Kinds.HTTPRoute],
  reads: [Kinds.GatewayExtension, Kinds.Secret],

  resolve({ metadata, spec = {} }, context) {
    checkOtherFields(spec, context);
    const set = FIELDS.filter(({ name }) => valueAt(spec, ...name.split(".")) !== undefined);
    const models = set.map((field) => [field.name, field.resolve(spec, context, metadata.namespace)]);
    return Object.fromEntries(models.filter(([, model]) => model !== undefined));
  },

  atLevel(model, level) {
    const changed = FIELDS.flatMap(({ name, atLevel }) =>
      atLevel && model[name] ? [[name, atLevel(model[name], level)]] : [],
    );
    return { ...model, ...Object.fromEntries(changed) };
  },

  merge(higher, lower) {
    const merged = { ...lower, ...higher };
    for (const { name, merge } of FIELDS) {
      const [high, low] = [higher[name], lower[name]];
      if (merge && high && low) merged[name] = merge(high, low);
    }
    return merged;
  },
};

function checkOtherFields(spec: PolicySpec, context: ResolveContext): void {
  const known = ["targetRefs", "targetSelectors", ...FIELDS.map(({ name }) => name.split(".")[0])];
  for (const key of Object.keys(spec).filter((key) => !known.includes(key))) {
    if (OBSERVING_FIELDS.includes(key))
      context.warn(Code.IgnoredField, `spec.${key}`, "this is not supported, and has no effect");
    else
      context.error(
        Code.Unsupported,
        `spec.${key}`,
        `${key} is not supported, so the policy's targets answer 500; remove it`,
      );
  }
}

/** It does nothing by itself. The TrafficPolicies that name it read its model. */
export const gatewayExtensionResolver: Resolver<GatewayExtension, ExtensionModel> = {
  ...Kinds.GatewayExtension,
  backendRef: "nothing",
  reads: [Kinds.Backend, Kinds.Service, Kinds.Secret, Kinds.ConfigMap],

  resolve({ metadata, spec = {} }, context) {
    const extension = FIELDS.flatMap((field) => field.extension ?? []).find(({ type }) => spec[type] !== undefined);
    if (!extension)
      return context.error(Code.MissingField, "spec", "the extension is empty; set the block of one type");
    const settings = extension.resolve(spec, context);
    return settings && { type: extension.type, name: qualifiedName(metadata), settings };
  },
};
