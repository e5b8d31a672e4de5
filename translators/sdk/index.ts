// `envoy-backends/sdk`: all that a plugin may use to resolve an object. It loads no Envoy type, so `validate` stays quick.

export { valueAt } from "../../schemas/admission/json.js";
export type { Problem } from "../../schemas/diagnostic.js";
export {
  type GroupKind,
  groupOf,
  type ObjectMeta,
  qualifiedName,
  type Resource,
  type ResourceId,
} from "../../schemas/resource.js";
export { type BackendConfig, backendTls } from "./backend-config.js";
export { celOperands, parseCelCondition } from "./cel.js";
export { Code } from "./codes.js";
export { compareAge, groupBy, sortedUnique } from "./collections.js";
export { type Condition, condition, type Objection, objectionOf } from "./conditions.js";
export { authority, canonicalIp, type IpEndpoint, isDnsName, isLoopback, isPort } from "./hosts/address.js";
export { type AppProtocol, isHttp2, readAppProtocol } from "./hosts/app-protocol.js";
export { readCertificates, readKeyPair } from "./hosts/certificates.js";
export { type Cidr, parseCidr, refusedRanges } from "./hosts/cidr.js";
export { addressGuardOf } from "./hosts/guarded-address.js";
export { checkHeaderName, checkHeaderValue, literalFormat, whyUnchangeable } from "./hosts/header.js";
export { resolveHostName, type UpstreamHost, type UpstreamTls, verifiedTls } from "./hosts/host.js";
export { type TlsContext, tlsContexts } from "./hosts/tls-contexts.js";
export { withLabels } from "./label-selector.js";
export { indexBy } from "./list-index.js";
export { clusterName, isKind, kindName, kindOf, whyAbsent } from "./objects.js";
export { DEFAULT_OPTIONS, type ResolvedOptions } from "./options.js";
export {
  type Emitted,
  type FilterStage,
  type Outcome,
  type Plugin,
  type PolicyKind,
  type ResolveContext,
  type Resolver,
  type RouteTarget,
  type StagedFilter,
  TELEMETRY_NAMESPACES,
} from "./plugin.js";
export type { PolicyLevel, PolicyPlugin, PolicyResolver, RouteChanges } from "./policy-plugin.js";
export type {
  AwsKeys,
  CloudCredential,
  CredentialHeader,
  EntraClient,
  FormatName,
  GoogleKey,
  ModelSettings,
  ModelTarget,
  PoolSettings,
  ProcessorSettings,
  ProviderApi,
  ProviderSettings,
  TokenSettings,
} from "./processor-settings.js";
export { checkRegex } from "./regex.js";
export { createProblemLog, type ProblemLog, type Reporter } from "./reporter.js";
export { MAX_RETRIES, type Retry } from "./retry.js";
export { SecretValue } from "./secret-value.js";
export { resolveServicePort, type ServiceEndpoint, type ServicePort } from "./service-port.js";
export { STUB_SECRET } from "./stub-secret.js";
export { isStubService } from "./stub-service.js";
export { bytesOf, isDuration, millisecondsOf } from "./units.js";
