// A request that a model route might take first meets an entry route, which has the processor read its model and set
// the header. Envoy then matches it again, past the entry routes, and only then do the policies run.
import { create, toBinary } from "@bufbuild/protobuf";
import type { Any } from "@bufbuild/protobuf/wkt";
import {
  type HeaderMatcher,
  type Route,
  type RouteMatch,
  RouteMatchSchema,
  RouteSchema,
} from "../../../schemas/generated/proto/envoy/config/route/v3/route_components_pb.js";
import { bufferLimitFor } from "../../envoy/processor.js";
import { DEFAULT_OPTIONS } from "../../sdk/options.js";
import type { StagedFilter } from "../../sdk/plugin.js";
import { firstRouteFilters } from "../first-route-filters.js";
import { answerRoute, forwardNowhere, withReplyHeaders } from "./answers.js";
import { corsOf, preflightRoute, withCors } from "./cors.js";
import { EVERY_REQUEST, isModelRoute, isOnModel, type ModelRoute, narrowed, wasRead } from "./matches.js";
import { modelLists } from "./model-lists.js";
import { readSlot } from "./read-slot.js";
import { READER_FILTER, readerConfig } from "./reader-filter.js";
import { limitRoutes, upgradesOf } from "./route-limits.js";
import { MODEL_NAMESPACE, REFUSAL_STATUSES } from "./wire.js";

/** The settings of `routeByModel`. */
export interface RouteByModelOptions {
  /**
   * A route whose policies cover the gateway's own answers, which are the list of models, the 404 and the refusals. Give
   * it the Gateway's policies alone. Its match is not read.
   */
  answersUnder: Route;
  /** The listener's filters. With them, a backend whose filter is not `idle` answers 500 rather than go without it. */
  filters?: readonly StagedFilter[];
  /** The virtual host's own `typedPerFilterConfig`, if you keep policies there. */
  inherited?: Record<string, Any>;
  /** The largest request body to read a model from. The default is 32 MiB. */
  maxBodyBytes?: number;
}

const NOT_READ = { ...wasRead(), invert: true };

const NOT_READ_HEADERS = { "x-gateway-error": "the processor did not read the model of this request" };

/**
 * The routes of one virtual host, in their order, with what it takes to fill the header `X-Gateway-Model-Name` from
 * the request, list the models and answer 404 for others. If none matches that header, they are returned as they are.
 * The listener needs `modelRoutingFilter`, and Envoy the processor's cluster.
 */
export function routeByModel(routes: Route[], options: RouteByModelOptions): Route[] {
  const first = routes.findIndex(isModelRoute);
  if (first < 0) return routes;
  const { answersUnder, filters = [], inherited = {}, maxBodyBytes = DEFAULT_OPTIONS.maxBodyBytes } = options;
  const lists = modelLists(routes, answersUnder);
  const upgrades = [...new Set(routes.slice(first).flatMap(upgradesOf))];
  const around = { upgrades, inherited, firstRouteFilters: firstRouteFilters(filters) };
  const policies = Object.values({ ...inherited, ...answersUnder.typedPerFilterConfig });
  const setByGuards = policies.flatMap((config) => readSlot(config).discardedHeaders);
  const seen = new Set<string>();
  const isNew = (key: string) => !seen.has(key) && Boolean(seen.add(key));

  function before(route: ModelRoute): Route[] {
    const { match, key } = entryMatch(route, setByGuards);
    const cors = corsOf(route);
    return [
      ...(cors && isNew(`${key} ${base64Of(cors[1].value)}`) ? [preflightRoute(match, cors)] : []),
      ...(isNew(key) ? [entryRoute(match, upgrades, maxBodyBytes)] : []),
    ];
  }

  return [
    ...routes.slice(0, first),
    ...REFUSAL_STATUSES.flatMap((status) => processorAnswer(status, answersUnder)),
    ...routes
      .slice(first)
      .flatMap((route, offset) => [
        ...(lists.get(first + offset) ?? []),
        ...(isModelRoute(route) ? before(route) : []),
        ...limitRoutes(route, around),
        route,
      ]),
    ...(lists.get(routes.length) ?? []),
    ...processorAnswer(404, answersUnder),
  ];
}

interface KeyedMatch {
  match: RouteMatch;
  /** Equal matches have the same key. */
  key: string;
}

const withoutModel = new WeakMap<RouteMatch, KeyedMatch>();

/**
 * A route's match without its conditions on what is not yet known when a request arrives: the model, and the headers
 * that the Gateway's guards set, such as a token's claims. The model is read before those guards run, or never.
 */
function entryMatch({ match }: ModelRoute, setByGuards: readonly string[]): KeyedMatch {
  const isSetLater = ({ name }: HeaderMatcher) => setByGuards.includes(name.toLowerCase());
  const known = withoutModel.get(match) ?? withoutHeaders(match, isOnModel);
  withoutModel.set(match, known);
  return known.match.headers.some(isSetLater) ? withoutHeaders(known.match, isSetLater) : known;
}

function withoutHeaders(given: RouteMatch, isLeftOut: (header: HeaderMatcher) => boolean): KeyedMatch {
  const match = { ...given, headers: given.headers.filter((header) => !isLeftOut(header)) };
  return { match, key: base64Of(toBinary(RouteMatchSchema, match)) };
}

function base64Of(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("base64");
}

/**
 * It hides the model routes behind it until the model is read. A request stays here only if that never happens: the
 * processor fails or ends its stream without an answer, or a filter leads here after the reader has had its turn.
 */
function entryRoute(match: RouteMatch, upgrades: readonly string[], maxBodyBytes: number): Route {
  const route = create(RouteSchema, {
    name: "models/read",
    match: narrowed(match, [], NOT_READ),
    // Envoy allows an upgrade by the first route alone.
    action: forwardNowhere(upgrades),
    typedPerFilterConfig: { [READER_FILTER]: readerConfig(maxBodyBytes) },
    requestBodyBufferLimit: BigInt(bufferLimitFor(maxBodyBytes)),
  });
  return withReplyHeaders(route, NOT_READ_HEADERS);
}

function processorAnswer(status: number, base: Route): Route[] {
  const match = narrowed(EVERY_REQUEST, [], wasRead(status));
  const body = `%DYNAMIC_METADATA(${MODEL_NAMESPACE}:body)%`;
  return withCors(answerRoute(base, { name: String(status), match, status, body }));
}
