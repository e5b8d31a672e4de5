import { isError, type Problem } from "../schemas/diagnostic.js";
import { type Gateway, type GatewayClass, type HTTPRoute, Kinds } from "../schemas/kinds.js";
import { type GroupKind, qualifiedName, type Resource, type ResourceId } from "../schemas/resource.js";
import { exposeGateways } from "./gateway-api/gateway/expose.js";
import { gatewayClassWarnings } from "./gateway-api/gateway/gateway-status.js";
import { problemsOf, resolveGateways } from "./gateway-api/gateway/resolve-gateways.js";
import { otherGatewayProblems } from "./gateway-api/review/other-gateway.js";
import { withoutOurLimits } from "./gateway-api/review/other-policy.js";
import { otherRouteProblems } from "./gateway-api/review/other-route.js";
import { asFarAsKnown, gatewayFinder, gatewayOwner, parentOwner, routeOwner } from "./gateway-api/review/owners.js";
import { resolveRoute } from "./gateway-api/route/resolve-route.js";
import { UNSERVED_KINDS, unservedWarnings } from "./gateway-api/unserved-kinds.js";
import { builtInResolvers, underOptions } from "./plugins/built-in-resolvers.js";
import { attachedPolicies, resolversFor } from "./resolve/policies-in-force.js";
import { attachmentProblems } from "./resolve/policy-status.js";
import { policyKey } from "./resolve/policy-targets.js";
import { type Resolution, resolveObject } from "./resolve/resolve-object.js";
import { type BackendId, type CheckScope, type ObjectReader, type Scope, UNRENDERED } from "./resolve/scope.js";
import { lookupsWithStubs } from "./resolve/stub-services.js";
import { Code } from "./sdk/codes.js";
import { compareText, groupBy } from "./sdk/collections.js";
import { byKind, isKind, kindName, kindOf, withName } from "./sdk/objects.js";
import type { ResolvedOptions } from "./sdk/options.js";
import type { Resolver } from "./sdk/plugin.js";
import { type AnyResolver, isPolicy, type PolicyResolver } from "./sdk/policy-plugin.js";

/** The options of the translation that the objects are checked for. */
export interface CheckOptions extends Partial<ResolvedOptions> {
  plugins?: readonly (Resolver | PolicyResolver)[];
}

/**
 * Finds what translation would refuse in each of some admitted objects, without emitting anything. Each is checked
 * alone, since a repository's overlays repeat names and its Gateways need not share an Envoy. What belongs to another
 * implementation is not held to our limits.
 */
export function createChecker(
  objects: ObjectReader,
  plugins: CheckOptions["plugins"] = [],
): (object: Resource) => Problem[] {
  const scope = checkScope(objects, plugins);
  const portProblems = (id: BackendId) => resolutionOf(id, scope)?.problems ?? [];

  function gatewayProblems(gateway: Gateway): Problem[] {
    const models = resolveGateways([gateway], scope).gateways;
    const exposed = exposeGateways(
      models.map((model) => ({ gateway, model })),
      scope,
    ).gateways;
    const problems = [...models.flatMap(problemsOf), ...exposed.flatMap(({ reach }) => reach.problems)];
    const owner = gatewayOwner(gateway, scope);
    return owner === "other" ? otherGatewayProblems(gateway, problems, scope) : asFarAsKnown(problems, owner);
  }

  function routeProblems(route: HTTPRoute): Problem[] {
    const owner = routeOwner(route, scope);
    if (owner === "other") return otherRouteProblems(route, scope);
    return asFarAsKnown(resolveRoute(route, gatewayFinder(scope), { scope, portProblems }).problems, owner);
  }

  return (object) => {
    const kind = kindOf(object);
    if (isKind(kind, Kinds.Gateway)) return gatewayProblems(object as Gateway);
    if (isKind(kind, Kinds.HTTPRoute)) return routeProblems(object as HTTPRoute);
    if (isKind(kind, Kinds.GatewayClass)) {
      const gatewayClass = object as GatewayClass;
      return gatewayClass.spec.controllerName === scope.options.controllerName
        ? gatewayClassWarnings(gatewayClass)
        : [];
    }
    const resolver = scope.resolvers.get(kindName(kind));
    if (!resolver && UNSERVED_KINDS.some((each) => isKind(each, kind))) {
      return unservedWarnings(object, (gateway) => parentOwner(gateway, scope) === "us");
    }
    if (!resolver || resolver.backendRef === "port") return [];
    const { problems } = resolveObject(resolver, object, scope);
    const all = isPolicy(resolver) ? [...problems, ...attachmentProblems(object, resolver, scope)] : problems;
    return withoutOurLimits(object, all, scope);
  };
}

/** The objects with all the plugins, where each object is resolved when another first asks for it. */
export function checkScope(objects: ObjectReader, plugins: CheckOptions["plugins"] = []): CheckScope {
  return withResolutions(
    objects,
    byKind<AnyResolver>([...underOptions(builtInResolvers, objects.options), ...plugins]),
  );
}

function resolutionOf(id: BackendId, scope: CheckScope): Resolution | undefined {
  return scope.remember(`resolution ${policyKey(id)}:${id.port}`, () => {
    const [resolver, object] = [scope.resolvers.get(kindName(id)), scope.get(id, id.namespace, id.name)];
    if (!resolver || !object) return undefined;
    const resolution = resolveObject(resolver, object, scope, id.port);
    const recode = (problem: Problem) =>
      scope.doubts?.explains(object, problem) ? { ...problem, code: UNRENDERED } : problem;
    return scope.doubts ? { ...resolution, problems: resolution.problems.map(recode) } : resolution;
  });
}

const DOUBTFUL: readonly string[] = [Code.ReferenceNotFound, Code.SecretNotFound, UNRENDERED];

function withResolutions(objects: ObjectReader, resolvers: Scope["resolvers"]): CheckScope {
  const known = new Map<string, unknown>();
  function remember<T>(key: string, compute: () => T): T {
    if (!known.has(key)) known.set(key, compute());
    return known.get(key) as T;
  }
  const resolve = (id: BackendId) => resolutionOf(id, scope);
  const scope: CheckScope = {
    remember,
    ...objects,
    ...lookupsWithStubs(objects),
    resolvers,
    policies: {
      resolvers: byKind([...resolvers.values()].filter(isPolicy)),
      attachedTo(target) {
        // Most namespaces have no policy, and an object asks several times.
        const key = `policies ${target.group} ${target.kind} ${target.metadata.namespace}`;
        return scope.remember(key, () => resolversFor(target, scope)).length > 0 ? attachedPolicies(target, scope) : [];
      },
    },
    resolutions: {
      faultOf(id) {
        const errors = resolve(id)?.problems.filter(isError) ?? [];
        // What a repository lacks is only a warning, and must not hide a real mistake behind it.
        return errors.find(({ code }) => !DOUBTFUL.includes(code)) ?? errors[0];
      },
      modelOf: (id) => resolve(id)?.model,
      clusterOf: () => undefined,
    },
  };
  return scope;
}

/**
 * Of several objects with one name, references reach the last. Each kind is indexed when it is first read. `refusedIds`
 * names the objects that admission refused, so that no reference to one claims that it does not exist.
 */
export function partialScope(
  objects: readonly Resource[],
  refusedIds: readonly ResourceId[],
  options: ResolvedOptions,
): ObjectReader {
  const stubs = refusedIds.map(({ apiVersion, kind, namespace, name }) => ({
    apiVersion,
    kind,
    metadata: { namespace, name },
  }));
  const stubsIn = groupBy(stubs, (stub) => [`${kindName(kindOf(stub))}/${stub.metadata.namespace}`]);
  const refused = (kind: GroupKind, namespace: string) => stubsIn.get(`${kindName(kind)}/${namespace}`) ?? NONE;
  const ofKind = groupBy(objects, (object) => [kindName(kindOf(object))]);
  const indexes = new Map<string, ReturnType<typeof indexObjects>>();
  const index = (kind: GroupKind) => {
    const key = kindName(kind);
    const found = indexes.get(key) ?? indexObjects(ofKind.get(key) ?? []);
    indexes.set(key, found);
    return found;
  };
  return {
    options,
    isPartial: true,
    get: <T extends Resource>(kind: GroupKind<T>, namespace: string, name: string) =>
      index(kind).byName.get(qualifiedName({ namespace, name })) as T | undefined,
    refused,
    has: (kind, namespace, name) =>
      index(kind).byName.has(qualifiedName({ namespace, name })) || withName(refused(kind, namespace), name).length > 0,
    list: <T extends Resource>(kind: GroupKind<T>, namespace?: string) =>
      (namespace === undefined ? index(kind).all : (index(kind).byNamespace.get(namespace) ?? NONE)) as readonly T[],
  };
}

const NONE: readonly Resource[] = [];

function indexObjects(objects: readonly Resource[]) {
  const byName = new Map(objects.map((object) => [qualifiedName(object.metadata), object]));
  const all = [...byName].sort(([a], [b]) => compareText(a, b)).map(([, object]) => object);
  return { byName, all, byNamespace: groupBy(all, ({ metadata }) => [metadata.namespace]) };
}
