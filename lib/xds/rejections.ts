import { isMessage } from "@bufbuild/protobuf";
import { RouteConfigurationSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { ownersOf } from "../../translators/emit/owners.js";
import type { ResourceChange } from "./subscription.js";

const MAX_NAMES = 20;

/**
 * Envoy's reason, less the dump of the whole resource that comes before it, which may hold keys. Envoy cuts a long
 * message short, and its last line is then part of the dump.
 */
export function withoutDump(message: string): string {
  const [first = "", ...others] = message.trimEnd().split("\n");
  const start = first.replace(/goo\.gle\/debug.*/, "").trim();
  const last = others.at(-1);
  if (last === undefined) return start;
  const end = last.startsWith(": ") ? last.slice(2) : "(the reason was cut off; envoy --mode validate shows it)";
  return `${start} ${end}`.trim();
}

/** The objects that a rejected resource came from. For a route table, those whose routes have changed. */
export function objectsBehind({ resource: { message }, before }: ResourceChange): string[] {
  if (!isMessage(message, RouteConfigurationSchema)) return ownersOf(message);
  const old = new Set(routesOf(before?.message));
  const owners = routesOf(message).flatMap((route) => (old.has(route) ? [] : ownersOf(route)));
  return [...new Set(owners)].slice(0, MAX_NAMES);
}

function routesOf(table: unknown): object[] {
  return isMessage(table, RouteConfigurationSchema) ? table.virtualHosts.flatMap(({ routes }) => routes) : [];
}
