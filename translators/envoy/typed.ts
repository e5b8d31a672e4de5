import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { type Any, anyPack, type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import { FilterConfigSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import {
  type HttpFilter,
  HttpFilterSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { intern } from "./intern.js";

/** Equal configs give the same `Any`, which must therefore not be modified. */
export function pack<Schema extends DescMessage>(schema: Schema, init?: MessageInitShape<Schema>): Any {
  return intern([schema.typeName, init], () => anyPack(schema, create(schema, init)));
}

/** Like `create`, for a message that many resources hold and none modifies. */
export function shared<Schema extends DescMessage>(
  schema: Schema,
  init: MessageInitShape<Schema>,
): MessageShape<Schema> {
  return intern([init, schema.typeName], () => create(schema, init));
}

/** The `config_type` of a filter, transport socket or other extension. */
export function typedConfig<Schema extends DescMessage>(schema: Schema, init?: MessageInitShape<Schema>) {
  return { case: "typedConfig", value: pack(schema, init) } as const;
}

export function httpFilter<Schema extends DescMessage>(
  name: string,
  schema: Schema,
  init?: MessageInitShape<Schema>,
): HttpFilter {
  return shared(HttpFilterSchema, { name, configType: typedConfig(schema, init) });
}

/** Per-route config that switches a disabled filter on and changes nothing else. */
export function enabled(): Any {
  return pack(FilterConfigSchema, { config: {} });
}

export function seconds(count: number): Duration {
  return durationFromMs(count * 1000);
}
