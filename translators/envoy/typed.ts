import { create, type DescMessage, type JsonObject, type MessageInitShape } from "@bufbuild/protobuf";
import { type Any, anyPack, type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import { FilterConfigSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  type HttpFilter,
  HttpFilterSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { TypedStructSchema } from "../../schemas/generated/proto/xds/type/v3/typed_struct_pb.js";
import { intern } from "./intern.js";

/** A message inside an `Any`. */
export function pack<Schema extends DescMessage>(schema: Schema, init?: MessageInitShape<Schema>): Any {
  return anyPack(schema, create(schema, init));
}

/** The config of an extension that our bindings lack: the name of its message, and its fields as proto JSON. */
export function typedStruct(typeName: string, value: JsonObject): Any {
  return pack(TypedStructSchema, { typeUrl: `type.googleapis.com/${typeName}`, value });
}

/** The `config_type` of a filter, transport socket or other extension. */
export function typedConfig<Schema extends DescMessage>(schema: Schema, init?: MessageInitShape<Schema>) {
  return { case: "typedConfig", value: pack(schema, init) } as const;
}

/** An HTTP filter, for a listener or for a cluster's upstream chain. */
export function httpFilter<Schema extends DescMessage>(
  name: string,
  schema: Schema,
  init?: MessageInitShape<Schema>,
): HttpFilter {
  return create(HttpFilterSchema, { name, configType: typedConfig(schema, init) });
}

/** Per-route config that switches a disabled filter on and changes nothing else. */
export function enableFilter(): Any {
  return intern(["enabled"], () => pack(FilterConfigSchema, { config: {} }));
}

/** A protobuf Duration. */
export function seconds(count: number): Duration {
  return durationFromMs(count * 1000);
}
