import { create } from "@bufbuild/protobuf";
import {
  type HeaderMatcher,
  type Route,
  type RouteMatch,
  RouteMatchSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { compareText, groupBy } from "../../sdk/collections.js";
import { literalFormat } from "../../sdk/hosts/header.js";
import { modelList } from "../../sdk/model-list.js";
import { answerRoute } from "./answers.js";
import { corsOf, preflightRoute, withCors } from "./cors.js";
import { exactly, headerPresence, headerValue, isModelRoute, isOnModel, narrowed } from "./matches.js";
import { MODEL_HEADER } from "./wire.js";

/** Further lists hold only the names under their own path, or a prefix for each model would take quadratic space. */
const MAX_FULL_LISTS = 16;

/** The end of a path that is a call, or a group of calls, and so no part of a client's base URL. */
const CALL =
  /\/(?:chat|completions|responses|messages|embeddings|moderations|rerank|audio|images|realtime)(?:\/[a-z_]+)?$|\/models(?:\/[^/]*:\w+)?$/;
const VERSION = /\/v\d\w*$/;

/** What one model route adds to the list at one path. */
interface Listing {
  path: string;
  /** The route's place in its virtual host. */
  index: number;
  names: string[];
  /** Its conditions on Host, which routes have where many hostnames share a virtual host. */
  hosts: HeaderMatcher[];
  hostsKey: string;
}

/**
 * The routes that list the models, by the index of the route that they go before. A list ranks as its path would as
 * a prefix: after the user's routes for that path, and before the wider ones that follow its first model route.
 */
export function modelLists(routes: readonly Route[], base: Route): Map<number, Route[]> {
  const listings = routes.flatMap(listingsOf);
  const byHosts = groupBy(listings, ({ hostsKey }) => [hostsKey]);
  const byPrefix = groupBy([...routes.keys()], (index) => prefixOf(routes[index]?.match));
  const lists = [...groupBy(listings, ({ path, hostsKey }) => [`${path} ${hostsKey}`]).values()]
    .flatMap((own) => (own[0] ? { ...own[0], own } : []))
    .sort((a, b) => a.path.length - b.path.length || a.index - b.index)
    .map((list, rank) => {
      const listed = rank < MAX_FULL_LISTS ? ["", list.hostsKey].flatMap((key) => byHosts.get(key) ?? []) : list.own;
      const wider = widerPrefixes(list.path).map((prefix) => firstFrom(byPrefix.get(prefix) ?? [], list.index));
      return { index: list.index, before: Math.min(routes.length, ...wider), routes: listRoutes(list, listed, base) };
    })
    .sort((a, b) => a.index - b.index);
  const placed = [...groupBy(lists, ({ before }) => [before])];
  return new Map(placed.map(([before, group]) => [before, group.flatMap((list) => list.routes)]));
}

function listingsOf(route: Route, index: number): Listing[] {
  if (!isModelRoute(route)) return [];
  const names = route.match.headers.filter(isOnModel).flatMap(exactValue);
  const hosts = route.match.headers.filter(({ name }) => name === ":authority");
  const hostsKey =
    hosts.length > 0 ? JSON.stringify(hosts, (_, value) => (typeof value === "bigint" ? `${value}` : value)) : "";
  return listPaths(route.match).map((path) => ({ path, index, names, hosts, hostsKey }));
}

function exactValue({ headerMatchSpecifier: specifier, invertMatch }: HeaderMatcher): string[] {
  if (invertMatch) return [];
  if (specifier.case === "exactMatch") return [specifier.value];
  const pattern = specifier.case === "stringMatch" ? specifier.value.matchPattern : undefined;
  return pattern?.case === "exact" ? [pattern.value] : [];
}

/** OpenAI's SDKs add `/models` to their base URL, Anthropic's add `/v1/models`, and Google's `/v1beta/models`. */
function listPaths({ pathSpecifier: { value } }: RouteMatch): string[] {
  if (typeof value !== "string") return ["/v1/models"];
  const path = value.replace(/\/$/, "");
  const base = path.replace(CALL, "");
  if (VERSION.test(base)) return [`${base}/models`];
  // A route for one call takes no request under `/v1beta`.
  return [`${base}/v1/models`, `${base}/models`, ...(base === path ? [`${base}/v1beta/models`] : [])];
}

function prefixOf(match: RouteMatch | undefined): string[] {
  const path = match?.pathSpecifier;
  return path?.case === "prefix" || path?.case === "pathSeparatedPrefix" ? [path.value.replace(/\/$/, "")] : [];
}

function widerPrefixes(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** The first of the sorted indexes that is at least `least`. */
function firstFrom(indexes: readonly number[], least: number): number {
  let [low, high] = [0, indexes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((indexes[middle] ?? least) < least) low = middle + 1;
    else high = middle;
  }
  return indexes[low] ?? Number.POSITIVE_INFINITY;
}

/** A client that sends the header asks for the list of that model's own backend. */
function listRoutes({ path, hosts }: Listing, listed: readonly Listing[], base: Route): Route[] {
  const names = [...new Set(listed.flatMap(({ names }) => names))].sort(compareText);
  const body = literalFormat(JSON.stringify(path.endsWith("/v1beta/models") ? geminiList(names) : modelList(names)));
  const place = create(RouteMatchSchema, { pathSpecifier: { case: "path", value: path }, headers: hosts });
  const match = narrowed(place, [headerValue(":method", exactly("GET")), headerPresence(MODEL_HEADER, false)]);
  const cors = corsOf(base);
  const answers = withCors(answerRoute(base, { name: "list", match, status: 200, body }));
  return cors ? [preflightRoute(place, cors), ...answers] : answers;
}

function geminiList(names: readonly string[]): object {
  return { models: names.map((name) => ({ name: `models/${name}`, displayName: name })) };
}
