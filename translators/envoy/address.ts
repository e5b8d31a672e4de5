import { create } from "@bufbuild/protobuf";
import { type Address, AddressSchema } from "../../schemas/generated/proto/envoy/config/core/v3/address_pb.js";
import {
  ApiVersion,
  type ConfigSource,
  ConfigSourceSchema,
} from "../../schemas/generated/proto/envoy/config/core/v3/config_source_pb.js";

/** A host and a TCP port, as Envoy's config writes them. */
export function socketAddress(address: string, port: number): Address {
  return create(AddressSchema, {
    address: { case: "socketAddress", value: { address, portSpecifier: { case: "portValue", value: port } } },
  });
}

export function pipeAddress(path: string): Address {
  return create(AddressSchema, { address: { case: "pipe", value: { path } } });
}

/** The config source of a resource that Envoy is to fetch over ADS, such as a secret. */
export function adsSource(): ConfigSource {
  return create(ConfigSourceSchema, {
    configSourceSpecifier: { case: "ads", value: {} },
    resourceApiVersion: ApiVersion.V3,
  });
}
