// The Envoy types that a host or a plugin needs to build listeners, routes and clusters of its own. A nested message is
// written as a plain object inside `create`, and the schema of any other type in the bindings is in `registry`.
export { type Bootstrap, BootstrapSchema } from "../schemas/generated/proto/envoy/config/bootstrap/v3/bootstrap_pb.js";
export {
  type Cluster,
  Cluster_DiscoveryType,
  Cluster_LbPolicy,
  ClusterSchema,
} from "../schemas/generated/proto/envoy/config/cluster/v3/cluster_pb.js";
export { type Address, AddressSchema } from "../schemas/generated/proto/envoy/config/core/v3/address_pb.js";
export { HeaderValueOption_HeaderAppendAction } from "../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
export {
  ApiVersion,
  type ConfigSource,
  ConfigSourceSchema,
} from "../schemas/generated/proto/envoy/config/core/v3/config_source_pb.js";
export {
  type ClusterLoadAssignment,
  ClusterLoadAssignmentSchema,
} from "../schemas/generated/proto/envoy/config/endpoint/v3/endpoint_pb.js";
export { type Listener, ListenerSchema } from "../schemas/generated/proto/envoy/config/listener/v3/listener_pb.js";
export {
  type FilterConfig,
  FilterConfigSchema,
  type Route,
  RouteSchema,
  type VirtualHost,
  VirtualHostSchema,
} from "../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
export {
  type RouteConfiguration,
  RouteConfigurationSchema,
} from "../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
export {
  ApiKeyAuthPerRouteSchema,
  ApiKeyAuthSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/api_key_auth/v3/api_key_auth_pb.js";
export {
  BasicAuthPerRouteSchema,
  BasicAuthSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/basic_auth/v3/basic_auth_pb.js";
export {
  BufferPerRouteSchema,
  BufferSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/buffer/v3/buffer_pb.js";
export {
  CompressorPerRouteSchema,
  CompressorSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/compressor/v3/compressor_pb.js";
export {
  CorsPolicySchema,
  CorsSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/cors/v3/cors_pb.js";
export { CsrfPolicySchema } from "../schemas/generated/proto/envoy/extensions/filters/http/csrf/v3/csrf_pb.js";
export {
  ExtAuthzPerRouteSchema,
  ExtAuthzSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/ext_authz/v3/ext_authz_pb.js";
export {
  type ExternalProcessor,
  ExternalProcessorSchema,
  type ExtProcPerRoute,
  ExtProcPerRouteSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
export { HTTPFaultSchema } from "../schemas/generated/proto/envoy/extensions/filters/http/fault/v3/fault_pb.js";
export {
  type HeaderMutation,
  type HeaderMutationPerRoute,
  HeaderMutationPerRouteSchema,
  HeaderMutationSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
export { JwtAuthenticationSchema } from "../schemas/generated/proto/envoy/extensions/filters/http/jwt_authn/v3/config_pb.js";
export { LocalRateLimitSchema } from "../schemas/generated/proto/envoy/extensions/filters/http/local_ratelimit/v3/local_rate_limit_pb.js";
export {
  LuaPerRouteSchema,
  LuaSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
export {
  RateLimitPerRouteSchema,
  RateLimitSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/ratelimit/v3/rate_limit_pb.js";
export {
  RBACPerRouteSchema,
  RBACSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
export {
  type Router,
  RouterSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/http/router/v3/router_pb.js";
export {
  type HttpConnectionManager,
  HttpConnectionManagerSchema,
  type HttpFilter,
  HttpFilterSchema,
} from "../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
export {
  type Secret,
  SecretSchema,
} from "../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
export {
  type DownstreamTlsContext,
  DownstreamTlsContextSchema,
  type UpstreamTlsContext,
  UpstreamTlsContextSchema,
} from "../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/tls_pb.js";
export {
  type HttpProtocolOptions,
  HttpProtocolOptionsSchema,
} from "../schemas/generated/proto/envoy/extensions/upstreams/http/v3/http_protocol_options_pb.js";
export { type TypedStruct, TypedStructSchema } from "../schemas/generated/proto/xds/type/v3/typed_struct_pb.js";
export * from "../translators/envoy/index.js";
export { registry } from "../translators/envoy/registry.js";
export { tokenFilterConfig, tokenFilters } from "../translators/plugins/llm/token-counting.js";
