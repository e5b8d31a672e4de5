import { isMessage } from "@bufbuild/protobuf";
import { RouteConfigurationSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { ownersOf } from "../../translators/owner.js";
import type { Change } from "./subscription.js";

const MAX_NAMES = 20;

/** Envoy's reason, less the lines in its middle. Those are a dump of the whole resource, which may hold keys. */
export function withoutDump(reason: string): string {
  const [first = "", ...others] = reason.split("\n");
  const parts = [first.replace(/goo\.gle\/debug.*/, ""), others.at(-1)?.replace(/^: /, "") ?? ""];
  return parts
    .map((part) => part.trim())
    .join(" ")
    .trim();
}

/** The objects that a rejected resource came from. For a route table, those whose routes have changed. */
export function objectsBehind({ resource: { message }, before }: Change): string[] {
  if (!isMessage(message, RouteConfigurationSchema)) return [...new Set(ownersOf(message))];
  const old = new Set(routesOf(before?.message));
  const owners = routesOf(message).flatMap((route) => (old.has(route) ? [] : ownersOf(route)));
  return [...new Set(owners)].slice(0, MAX_NAMES);
}

function routesOf(table: unknown): object[] {
  return isMessage(table, RouteConfigurationSchema) ? table.virtualHosts.flatMap(({ routes }) => routes) : [];
}
