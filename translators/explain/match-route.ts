// Envoy's matchers, as far as our route tables use them. Which route is first is the table's business alone.
import type {
  HeaderMatcher,
  RouteMatch,
  VirtualHost,
} from "../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import type { RouteConfiguration } from "../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import type { MetadataMatcher } from "../../schemas/generated/proto/envoy/type/matcher/v3/metadata_pb.js";
import type { StringMatcher } from "../../schemas/generated/proto/envoy/type/matcher/v3/string_pb.js";
import { coveringHostnames } from "../gateway-api/gateway/hostname.js";
import { matchesWhole } from "./regex.js";
import { hostnameOf, parameterOf, type Request, valuesOf } from "./request.js";

/** The item with the most specific hostname that covers this one. Envoy chooses so among server names and domains. */
export function mostSpecific<T>(items: readonly T[], hostname: string, hostnamesOf: (item: T) => string[]) {
  const byHostname = new Map(items.flatMap((item) => hostnamesOf(item).map((name) => [name, item] as const)));
  return coveringHostnames(hostname).flatMap((name) => byHostname.get(name) ?? [])[0] as T | undefined;
}

export function virtualHostFor(table: RouteConfiguration | undefined, request: Request): VirtualHost | undefined {
  return mostSpecific(table?.virtualHosts ?? [], hostnameOf(request), ({ domains }) => domains);
}

/** A client's certificate is taken to be valid. */
export function matchesRoute(match: RouteMatch, request: Request): boolean {
  return (
    matchesPath(match.pathSpecifier, request.path) &&
    match.headers.every((matcher) => matchesHeader(matcher, request)) &&
    match.queryParameters.every(({ name, queryParameterMatchSpecifier: specifier }) => {
      if (specifier.case !== "stringMatch") throw unknownMatcher(specifier);
      return matchesText(specifier.value, parameterOf(request, name));
    }) &&
    match.dynamicMetadata.every((matcher) => matchesMetadata(matcher, request) !== matcher.invert)
  );
}

function matchesPath(specifier: RouteMatch["pathSpecifier"], path: string): boolean {
  switch (specifier.case) {
    case "path":
      return path === specifier.value;
    case "prefix":
      return path.startsWith(specifier.value);
    case "pathSeparatedPrefix":
      return `${path}/`.startsWith(`${specifier.value}/`);
    case "safeRegex":
      return matchesWhole(specifier.value.regex, path);
    default:
      throw unknownMatcher(specifier);
  }
}

function matchesHeader({ name, headerMatchSpecifier: specifier, invertMatch }: HeaderMatcher, request: Request) {
  const values = valuesOf(request, name);
  if (specifier.case === "presentMatch") return (values.length > 0 === specifier.value) !== invertMatch;
  if (specifier.case !== "stringMatch") throw unknownMatcher(specifier);
  // Envoy tries each value of a repeated header by itself.
  return values.length > 0 && values.some((value) => matchesText(specifier.value, value)) !== invertMatch;
}

function matchesText({ matchPattern: pattern, ignoreCase }: StringMatcher, text: string | undefined): boolean {
  if (text === undefined) return false;
  if (pattern.case === "safeRegex") return matchesWhole(pattern.value.regex, text);
  if (pattern.case !== "exact") throw unknownMatcher(pattern);
  return ignoreCase ? text.toLowerCase() === pattern.value.toLowerCase() : text === pattern.value;
}

function matchesMetadata({ path: [key], value: matcher }: MetadataMatcher, { modelMetadata }: Request): boolean {
  const value = modelMetadata?.[key?.segment.value ?? ""];
  const pattern = matcher?.matchPattern ?? { case: undefined };
  if (pattern.case === "presentMatch") return value !== undefined;
  if (pattern.case === "stringMatch") return typeof value === "string" && matchesText(pattern.value, value);
  const range = pattern.case === "doubleMatch" ? pattern.value.matchPattern : undefined;
  if (range?.case !== "range") throw unknownMatcher(pattern);
  return typeof value === "number" && value >= range.value.start && value < range.value.end;
}

/** A guess could name the wrong backend. */
function unknownMatcher(matcher: { case: string | undefined }): Error {
  return new RangeError(`a route has Envoy's matcher ${matcher.case}, which explain cannot judge; try it in Envoy`);
}
