import { isMessage } from "@bufbuild/protobuf";
import { RouteConfigurationSchema } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { ownersOf } from "../../translators/owner.js";
import type { Change } from "./subscription.js";

const MAX_NAMES = 20;

/** What a NACK is about. Envoy names a cluster or a listener that it refuses; of a route table it says only why. */
export function blame(changes: readonly Change[], reason: string): { suspects: Change[]; objects: string[] } {
  const words = new Set(reason.split(/[\s:,'"]+/));
  const named = changes.filter(({ resource }) => words.has(resource.name));
  const suspects = named.length > 0 ? named : [...changes];
  return { suspects, objects: [...new Set(suspects.flatMap(objectsBehind))].slice(0, MAX_NAMES) };
}

/** Envoy's reason, less the lines in its middle. Those are a dump of the whole resource, which may hold keys. */
export function withoutDump(reason: string): string {
  const [first = "", ...others] = reason.split("\n");
  const parts = [first.replace(/goo\.gle\/debug.*/, ""), others.at(-1)?.replace(/^: /, "") ?? ""];
  return parts.map((part) => part.trim()).join(" ").trim();
}

function objectsBehind({ resource: { message }, before }: Change): string[] {
  if (!isMessage(message, RouteConfigurationSchema)) return ownersOf(message);
  const old = new Set(routesOf(before?.message));
  return routesOf(message).flatMap((route) => (old.has(route) ? [] : ownersOf(route)));
}

function routesOf(table: unknown): object[] {
  return isMessage(table, RouteConfigurationSchema) ? table.virtualHosts.flatMap(({ routes }) => routes) : [];
}
