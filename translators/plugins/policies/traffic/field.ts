import { type GatewayExtension, Kinds, type TrafficPolicy } from "../../../../schemas/kinds.js";
import {
  Code,
  type PolicyLevel,
  type ResolveContext,
  type ResolvedOptions,
  type RouteChanges,
  type StagedFilter,
} from "../../../sdk/index.js";

export type Envoy = typeof import("./envoy.js");
export type PolicySpec = NonNullable<TrafficPolicy["spec"]>;
export type ExtensionSpec = NonNullable<GatewayExtension["spec"]>;
type ExtensionType = Exclude<keyof ExtensionSpec, "type">;

/** One field of a TrafficPolicy, from its checks to its config. */
export interface Field<Model extends object = object> {
  /** Its path below `spec`, such as `cors` or `rateLimit.local`. */
  readonly name: string;
  /** Checks the field, which the policy sets, and reduces it to plain data. */
  resolve(spec: PolicySpec, context: ResolveContext, namespace: string): Model | undefined;
  atLevel?(model: Model, level: PolicyLevel): Model;
  /** By default the field of the higher policy replaces that of the lower. */
  merge?(higher: Model, lower: Model): Model;
  filters?(envoy: Envoy): StagedFilter[];
  apply(model: Model, envoy: Envoy, options: ResolvedOptions): RouteChanges;
  /** The block of a GatewayExtension that the field refers to, and how to resolve it. */
  readonly extension?: {
    type: ExtensionType;
    resolve(spec: ExtensionSpec, context: ResolveContext): object | undefined;
  };
}

/** What a GatewayExtension resolves to. */
export interface ExtensionModel {
  type: ExtensionType;
  /** `namespace/name`. */
  name: string;
  settings: object;
}

/** What `extension.resolve` made of the GatewayExtension that a field refers to. */
export function useExtension<Settings>(
  type: ExtensionType,
  reference: { name: string; namespace?: string; field: string },
  context: ResolveContext,
): { name: string; settings: Settings } | undefined {
  const model = context.reference<ExtensionModel>({ ...Kinds.GatewayExtension, ...reference })?.model;
  if (!model || model.type === type) return model && { name: model.name, settings: model.settings as Settings };
  const message = `GatewayExtension ${model.name} sets ${model.type}; name one that sets ${type}`;
  return context.error(Code.InvalidReference, reference.field, message);
}
