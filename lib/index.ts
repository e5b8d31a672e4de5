export { type Admission, type AdmissionOptions, createAdmission, type Verdict } from "../schemas/admission/admit.js";
export type { Diagnostic, Position, Problem } from "../schemas/diagnostic.js";
export type { KgatewayRelease } from "../schemas/kgateway-release.js";
export { type Backend, type InferencePoolV1, Kinds, type LLMServerPool, type LLMService } from "../schemas/kinds.js";
export type { GroupKind, ObjectMeta, Resource, ResourceId, ResourceOf } from "../schemas/resource.js";
export { applyBackends, type WeightedBackend } from "../translators/emit/apply-backends.js";
export { modelRoutingFilter } from "../translators/emit/model-routing/reader-filter.js";
export { type RouteByModelOptions, routeByModel } from "../translators/emit/model-routing/route-by-model.js";
export { orderFilters } from "../translators/emit/order-filters.js";
export type { ExplainRequest, Explanation } from "../translators/explain/explanation.js";
export type { TranslateOptions } from "../translators/incremental/setup.js";
export { staticBootstrap } from "../translators/output/bootstrap.js";
export type { EnvoyLimits } from "../translators/output/overload.js";
export type { OutputSection } from "../translators/output/sections.js";
export { type SerializeOptions, serialize } from "../translators/output/serialize.js";
export {
  decodeProcessorSettings,
  encodeProcessorSettings,
  mergeProcessorSettings,
} from "../translators/output/settings-text.js";
export { builtInPlugins } from "../translators/plugins/built-in-plugins.js";
export type { Condition } from "../translators/sdk/conditions.js";
export type { ResolvedOptions, ServicePerGateway } from "../translators/sdk/options.js";
export type {
  Emitted,
  FilterStage,
  Outcome,
  Plugin,
  PolicyKind,
  ResolveContext,
  Resolver,
  RouteTarget,
  StagedFilter,
} from "../translators/sdk/plugin.js";
export type { PolicyLevel, PolicyPlugin, PolicyResolver, RouteChanges } from "../translators/sdk/policy-plugin.js";
export type { ProcessorSettings } from "../translators/sdk/processor-settings.js";
export type { SecretValue } from "../translators/sdk/secret-value.js";
export { createTranslator, type Translator, translate } from "../translators/translate.js";
export { type TranslateBackendOptions, translateBackend } from "../translators/translate-backend.js";
export {
  createHostTranslator,
  type HostRoute,
  type HostTranslation,
  type HostTranslator,
  type ObjectRef,
} from "../translators/translate-routes.js";
export type { BackendTranslation, EnvoyResources, ObjectStatus, Translation } from "../translators/translation.js";
export { explain, mermaidGraph } from "./explain/explain.js";
export { type LoadOptions, loadManifests } from "./manifests/load-manifests.js";
export { type Manifests, type ParseOptions, parseManifests } from "./manifests/parse-manifests.js";
export type { ResourceReport, ValidationReport } from "./validate/report.js";
export { type ValidateOptions, validate } from "./validate/validate.js";
