import type { Any } from "@bufbuild/protobuf/wkt";
import {
  LuaPerRouteSchema,
  LuaSchema,
} from "../../schemas/generated/proto/envoy/extensions/filters/http/lua/v3/lua_pb.js";
import type { HttpFilter } from "../../schemas/generated/proto/envoy/extensions/filters/network/http_connection_manager/v3/http_connection_manager_pb.js";
import { intern } from "./intern.js";
import { httpFilter, pack } from "./typed.js";

const SCRIPT = "script";

/** A Lua filter that is idle until a route gives it `runScript`. Unlike a script in a route's config, it is loaded once. */
export function scriptFilter(name: string, script: string): HttpFilter {
  const sourceCodes = { [SCRIPT]: { specifier: { case: "inlineString", value: script } } } as const;
  return httpFilter(name, LuaSchema, { sourceCodes });
}

/** The per-route config of a `scriptFilter`. */
export function runScript(): Any {
  return intern([SCRIPT], () => pack(LuaPerRouteSchema, { override: { case: "name", value: SCRIPT } }));
}
