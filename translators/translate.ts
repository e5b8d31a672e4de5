import { Kinds } from "../schemas/kinds.js";
import { assemble } from "./incremental/assemble.js";
import { createGatewayGraph } from "./incremental/gateway-graph.js";
import { createRouteGraph } from "./incremental/route-graph.js";
import { setUp, type TranslateOptions } from "./incremental/setup.js";
import { unservedReports } from "./incremental/unserved-reports.js";
import { variantClusters } from "./incremental/variant-graph.js";
import { kindName } from "./sdk/objects.js";
import type { Outcome } from "./sdk/plugin.js";
import type { Translation } from "./translation.js";

/** Translates again and again, and remembers what it has worked out. */
export interface Translator {
  /**
   * The same result as `translate`, at the cost of what has changed since the last call. An object counts as
   * unchanged if it is the same by identity, so replace a changed object and never modify it.
   */
  translate(objects: Iterable<unknown>): Translation;
}

/**
 * Translates Kubernetes objects, in any order, into Envoy resources, processor settings and statuses. A bad object
 * gives a diagnostic and never an exception. Kinds that no plugin reads are ignored.
 *
 * @throws RangeError if an option is not valid.
 */
export function translate(objects: Iterable<unknown>, options?: TranslateOptions): Translation {
  return createTranslator(options).translate(objects);
}

/**
 * A translator for a controller, which translates again and again.
 *
 * @throws RangeError if an option is not valid.
 */
export function createTranslator(options: TranslateOptions = {}): Translator {
  return createGraphs(options).translator;
}

/** A translator, and the graphs that hold the models behind its last translation. */
export function createGraphs(options: TranslateOptions) {
  const backends = setUp(options, (id): Outcome["gateways"] => routes.gatewaysOf(id));
  const gateways = createGatewayGraph(backends);
  const routes = createRouteGraph(gateways, backends);
  const run = assemble(backends, {
    usedPorts: routes.usedPorts,
    readsModels: routes.readsModels,
    clusters: variantClusters(routes.variants, backends, gateways),
    usedSecrets: gateways.usedSecrets,
    usedConfigMaps: gateways.usedConfigMaps,
    secrets: gateways.secrets,
    kubernetes: gateways.services,
    reports: {
      [kindName(Kinds.Gateway)]: () => gateways.reports(routes.attachedRoutes),
      [kindName(Kinds.HTTPRoute)]: () => routes.reports.value,
      ...unservedReports(backends, gateways),
    },
    own: () => ({ listeners: gateways.listeners.value, routes: routes.tables.value, ...gateways.demand.value }),
  });
  const translator: Translator = { translate: (objects) => run(() => backends.store.update(objects)) };
  return { translator, backends, gateways, routes };
}
