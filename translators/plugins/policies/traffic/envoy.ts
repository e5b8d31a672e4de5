// What a field builds its config from. It is handed to each field, so that `validate` can load the fields without it.
export { create } from "@bufbuild/protobuf";
export { durationFromMs } from "@bufbuild/protobuf/wkt";
export * as core from "../../../../schemas/generated/proto/envoy/config/core/v3/base_pb.js";
export * as rbacConfig from "../../../../schemas/generated/proto/envoy/config/rbac/v3/rbac_pb.js";
export * as route from "../../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
export * as brotliCompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/brotli/compressor/v3/brotli_pb.js";
export * as brotliDecompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/brotli/decompressor/v3/brotli_pb.js";
export * as gzipCompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/gzip/compressor/v3/gzip_pb.js";
export * as gzipDecompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/gzip/decompressor/v3/gzip_pb.js";
export * as zstdCompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/zstd/compressor/v3/zstd_pb.js";
export * as zstdDecompressor from "../../../../schemas/generated/proto/envoy/extensions/compression/zstd/decompressor/v3/zstd_pb.js";
export * as apiKeyAuth from "../../../../schemas/generated/proto/envoy/extensions/filters/http/api_key_auth/v3/api_key_auth_pb.js";
export * as basicAuth from "../../../../schemas/generated/proto/envoy/extensions/filters/http/basic_auth/v3/basic_auth_pb.js";
export * as buffer from "../../../../schemas/generated/proto/envoy/extensions/filters/http/buffer/v3/buffer_pb.js";
export * as compressor from "../../../../schemas/generated/proto/envoy/extensions/filters/http/compressor/v3/compressor_pb.js";
export * as csrf from "../../../../schemas/generated/proto/envoy/extensions/filters/http/csrf/v3/csrf_pb.js";
export * as decompressor from "../../../../schemas/generated/proto/envoy/extensions/filters/http/decompressor/v3/decompressor_pb.js";
export * as extAuthz from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_authz/v3/ext_authz_pb.js";
export * as extProc from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/ext_proc_pb.js";
export * as processingMode from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ext_proc/v3/processing_mode_pb.js";
export * as fault from "../../../../schemas/generated/proto/envoy/extensions/filters/http/fault/v3/fault_pb.js";
export * as headerMutation from "../../../../schemas/generated/proto/envoy/extensions/filters/http/header_mutation/v3/header_mutation_pb.js";
export * as headerToMetadata from "../../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
export * as jwt from "../../../../schemas/generated/proto/envoy/extensions/filters/http/jwt_authn/v3/config_pb.js";
export * as localRateLimit from "../../../../schemas/generated/proto/envoy/extensions/filters/http/local_ratelimit/v3/local_rate_limit_pb.js";
export * as lua from "../../../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
export * as oauth2 from "../../../../schemas/generated/proto/envoy/extensions/filters/http/oauth2/v3/oauth_pb.js";
export * as rateLimit from "../../../../schemas/generated/proto/envoy/extensions/filters/http/ratelimit/v3/rate_limit_pb.js";
export * as rbac from "../../../../schemas/generated/proto/envoy/extensions/filters/http/rbac/v3/rbac_pb.js";
export * as tlsSecret from "../../../../schemas/generated/proto/envoy/extensions/transport_sockets/tls/v3/secret_pb.js";
export * as httpStatus from "../../../../schemas/generated/proto/envoy/type/v3/http_status_pb.js";
export * as percent from "../../../../schemas/generated/proto/envoy/type/v3/percent_pb.js";
export {
  adsSource,
  corsFilter,
  corsFilterConfig,
  filterSlot,
  httpFilter,
  pack,
  removeParametersFilter,
  routeRetryPolicy,
  runInSlot,
  seconds,
  typedConfig,
  typedStruct,
} from "../../../envoy/index.js";
