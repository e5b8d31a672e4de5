// Tells which of translation's findings may be the mere result of a value that is known only after rendering.
import { formatPath } from "../../schemas/admission/path.js";
import type { UnknownValue, Unrendered } from "../../schemas/admission/unrendered.js";
import type { Problem } from "../../schemas/diagnostic.js";
import { type Gateway, type HTTPRoute, Kinds } from "../../schemas/kinds.js";
import { qualifiedName, type Resource } from "../../schemas/resource.js";
import { matchingHostnames } from "../../translators/gateway-api/gateway/hostname.js";
import { type Doubts, type ObjectReader, UNRENDERED } from "../../translators/resolve/scope.js";
import { Code } from "../../translators/sdk/codes.js";
import { groupBy } from "../../translators/sdk/collections.js";
import type { Maker } from "../manifests/rendering/makers.js";
import type { Rendering } from "../manifests/rendering/render.js";
import { type Filed, prefixesOf } from "./overlays.js";
import { ANY, PossibleObjects, type Reference, referenceAt } from "./possible-objects.js";

/** An object that translation can read, and what rendering may yet do to it. */
export interface Doubtful extends Filed {
  rendering?: Rendering;
  unrendered?: Unrendered;
}

const OF_REFERENCES: readonly string[] = [
  Code.ReferenceNotFound,
  Code.SecretNotFound,
  Code.PolicyWithoutTarget,
  Code.ReferenceNotPermitted,
  Code.InvalidReference,
  Code.InvalidSecret,
];

const OF_NO_EFFECT: readonly string[] = [
  Code.IgnoredField,
  Code.UnsupportedIfOurs,
  Code.IneffectiveFilter,
  Code.PolicyNotApplied,
  Code.PlaintextCredential,
];

/** The fields of a reference that say which object it means. */
const IDENTITY = ["group", "kind", "namespace", "name"];

/** The fields of a reference that choose a part of that object. */
const PARTS = ["key", "port", "port.number", "portNumber", "targetPortNumber"];

/** A field with such a name decides what the fields beside it mean. */
const DECIDING = ["type", "kind", "group", "protocol", "mode", "pattern"];

const SERVICE_PORTS = /^spec(?:$|\.(?:type|externalName|ports(?:$|\[\d+\](?:$|\.(?:name|port|protocol|appProtocol)))))/;

/** For each kind, the fields that the objects which refer to it read. A Secret's values are stubbed one by one. */
const READ_BY_OTHERS = new Map([
  ["ConfigMap", /^(?:data|binaryData)\b/],
  ["Secret", /^(?:type|data|stringData)$|\$\{/],
  ["Service", SERVICE_PORTS],
]);

/** The fields by which objects select, target or extend one another. */
const LINKING = /^metadata\.(?:name$|labels)|\.(?:target(?:Refs|Selectors)|extensionRef|fallbackRef)\b/;

/** Matches a list of a `spec`, an item of it, or one of these fields of an item. */
const inItemsOf = (list: string, fields: string) =>
  new RegExp(`^spec(?:\\.${list}(?:\\[\\d+\\](?:\\.(?:${fields})\\b.*)?)?)?$`);

const SECTION_NAMES = inItemsOf("(?:listeners|rules|ports)", "name");

/** For each reason why a Gateway may refuse a route, the fields of the Gateway that bear on it. */
const BEHIND_REFUSAL: Readonly<Record<string, RegExp>> = {
  NoMatchingParent: inItemsOf("listeners", "name|port"),
  NotAllowedByListeners: inItemsOf("listeners", "name|port|protocol|allowedRoutes"),
  NoMatchingListenerHostname: inItemsOf("listeners", "name|port|protocol|allowedRoutes|hostname"),
};

/** Whether a stand-in in a route's matches may seem to take the requests of another match. */
export function hasGuessedMatch({ unrendered }: Doubtful): boolean {
  const inMatches = inItemsOf("rules", "matches");
  return unrendered?.values.some(({ field, standIn }) => standIn === "guess" && inMatches.test(field)) ?? false;
}

/** Whether rendering may take a route elsewhere than it seems to go, so that nothing tells which routes it will meet. */
export function hasUnsettledReach({ unrendered, rendering }: Doubtful): boolean {
  const isVarying = rendering?.varying.some(([first]) => first === "spec") ?? false;
  return isVarying || Boolean(unrendered?.at("metadata.namespace") || unrendered?.hasGuessIn("spec.parentRefs"));
}

/** The doubts about one input. `objects` is the scope of all of it. */
export class RenderingDoubts implements Doubts {
  /** For each object, the fields of its references to what only rendering will make. */
  readonly openReferences = new Map<Resource, Set<string>>();
  readonly #byObject: Map<Resource, Doubtful>;
  readonly #byName: Map<string, Doubtful[]>;
  readonly #possible: PossibleObjects;
  /** The namespaces that may have a ReferenceGrant for anything. */
  readonly #granting: Set<string>;
  /** The namespaces in which rendering may change which objects act on one another. */
  readonly #unsettled: Set<string>;
  readonly #gatewaysBelow: Map<string, Doubtful[]>;

  constructor(
    all: readonly Doubtful[],
    unreadable: readonly Doubtful[],
    makers: readonly Maker[],
    private readonly objects: ObjectReader,
  ) {
    this.#byObject = new Map(all.map((one) => [one.object, one]));
    const unsettled = all.filter(({ unrendered, rendering }) => unrendered || rendering?.varying.length);
    this.#byName = groupBy(unsettled, ({ object }) => [`${object.kind} ${qualifiedName(object.metadata)}`]);
    this.#possible = new PossibleObjects([...all, ...unreadable], makers);
    const grants = unsettled.map(({ object }) => object).filter(({ kind }) => kind === Kinds.ReferenceGrant.kind);
    this.#granting = new Set(
      grants.flatMap((grant) =>
        this.#mayChange(grant, /^spec|^metadata\.namespace$/) ? this.#namespaceOf(grant) : [],
      ),
    );
    this.#unsettled = new Set(
      unsettled.filter((one) => this.#mayRelink(one)).map(({ object }) => object.metadata.namespace),
    );
    const gateways = all.filter(({ object }) => object.kind === Kinds.Gateway.kind);
    this.#gatewaysBelow = groupBy(gateways, ({ object, file }) =>
      ["", ...prefixesOf(file)].map((prefix) => `${qualifiedName(object.metadata)} ${prefix}`),
    );
  }

  isUnknown(object: Resource, path: readonly string[]): boolean {
    return this.#isUnknown(object, formatPath(path));
  }

  mayAttach(route: HTTPRoute, gateway: Gateway, field: string, reason: string): boolean {
    const fields = BEHIND_REFUSAL[reason];
    if (this.#mayChange(route, new RegExp(`^spec\\.parentRefs$|^${field.replace(/\W/g, "\\$&")}`))) return true;
    if (fields && this.#mayChange(gateway, fields)) return true;
    if (reason === "NoMatchingListenerHostname") {
      return this.#mayChange(route, /^spec\.hostnames/) || this.#hasRivalFor(route, gateway);
    }
    const namespace = this.objects.get(Kinds.Namespace, "", route.metadata.namespace);
    const isSelectedByLabel = gateway.spec.listeners.some((one) => one.allowedRoutes.namespaces.from === "Selector");
    return (
      reason === "NotAllowedByListeners" &&
      ([route, gateway].some((object) => this.#namespaceOf(object) === ANY) ||
        (isSelectedByLabel && namespace !== undefined && this.#mayChange(namespace, /^metadata\.labels/)))
    );
  }

  explains(object: Resource, problem: Problem): boolean {
    const { code, field } = problem;
    if (code === UNRENDERED) return true;
    // `mayAttach` has had its say.
    if (code === Code.RouteNotAttached) return false;
    const unrendered = this.#byObject.get(object)?.unrendered;
    if (unrendered && (unrendered.at(field) || isDecidedByUnknown(unrendered, field))) return true;
    const reference = referenceAt(object, problem);
    if (reference && code !== Code.ReferenceNotPermitted && this.#targetMayChange(reference, field)) return true;
    if (reference && OF_REFERENCES.includes(code)) return this.#explainsReference(object, code, reference);
    if (/selector/i.test(field) && OF_REFERENCES.includes(code) && this.#mayChange(object, /^metadata/)) return true;
    if (object.kind === Kinds.Service.kind) return this.#mayChange(object, SERVICE_PORTS);
    if (unrendered?.within(field).some((value) => isReadBy(value, problem))) return true;
    // These problems do not say which of the other fields or objects they come from.
    const isOfNoEffect = problem.severity === "warning" && OF_NO_EFFECT.includes(code);
    if (isOfNoEffect && unrendered?.values.some(isSetting)) return true;
    return (isOfNoEffect || OF_REFERENCES.includes(code)) && this.#unsettled.has(object.metadata.namespace);
  }

  #targetMayChange({ target }: Reference, field: string): boolean {
    const definitions = this.#byName.get(`${target.kind} ${qualifiedName(target)}`) ?? [];
    const fields = field.endsWith(".sectionName") ? SECTION_NAMES : READ_BY_OTHERS.get(target.kind);
    return fields !== undefined && definitions.some(({ object }) => this.#mayChange(object, fields));
  }

  #explainsReference(object: Resource, code: string, reference: Reference): boolean {
    const { target } = reference;
    const isAboutContent = code === Code.InvalidReference || code === Code.InvalidSecret;
    const own = (isAboutContent ? [...IDENTITY, ...PARTS] : IDENTITY).map((key) => `${reference.field}.${key}`);
    // A header's name is also the default for the key of its Secret.
    if (code === Code.InvalidSecret) own.push(reference.field.replace(/\w+$/, "name"));
    if (own.some((one) => this.#isUnknown(object, one))) return true;
    if (code === Code.ReferenceNotPermitted) {
      return this.#namespaceOf(object) === ANY || [target.namespace, ANY].some((one) => this.#granting.has(one));
    }
    const isPlaced = reference.hasNamespace || this.#namespaceOf(object) !== ANY;
    if (isAboutContent || !this.#possible.mayHold(target, isPlaced)) return false;
    this.openReferences.set(object, (this.openReferences.get(object) ?? new Set<string>()).add(reference.field));
    return true;
  }

  /** Whether another definition of the Gateway, as near to the route as this one, serves one of its hostnames. */
  #hasRivalFor(route: HTTPRoute, gateway: Gateway): boolean {
    const { file = "", rendering } = this.#byObject.get(route) ?? {};
    const nearest = ["", ...prefixesOf(file)]
      .map((prefix) => this.#gatewaysBelow.get(`${qualifiedName(gateway.metadata)} ${prefix}`))
      .findLast((definitions) => definitions !== undefined);
    const serves = (rival: Gateway) =>
      this.#mayChange(rival, inItemsOf("listeners", "hostname")) ||
      rival.spec.listeners.some(({ hostname = "*" }) => matchingHostnames(hostname, route.spec.hostnames ?? []).length);
    return Boolean(rendering && nearest?.some(({ object }) => object !== gateway && serves(object as Gateway)));
  }

  #mayRelink({ object, unrendered }: Doubtful): boolean {
    const isStructural = ({ path, schemas }: UnknownValue) => {
      const { type, enum: choices } = schemas[path.length] ?? {};
      return type === "object" || type === "array" || choices !== undefined;
    };
    return (
      Boolean(unrendered?.values.some((value) => isStructural(value) || LINKING.test(value.field))) ||
      (object.kind === Kinds.Service.kind && this.#mayChange(object, SERVICE_PORTS))
    );
  }

  #isUnknown(object: Resource, field: string): boolean {
    return this.#byObject.get(object)?.unrendered?.at(field) !== undefined;
  }

  #namespaceOf(object: Resource): string {
    return this.#isUnknown(object, "metadata.namespace") ? ANY : object.metadata.namespace;
  }

  /** Whether one of some fields is unknown, or differs from one overlay to the next. */
  #mayChange(object: Resource, fields: RegExp): boolean {
    const { unrendered, rendering } = this.#byObject.get(object) ?? {};
    return Boolean(
      unrendered?.values.some(({ field }) => fields.test(field)) ||
        rendering?.varying.some((path) => fields.test(formatPath(path))),
    );
  }
}

/** Whether a problem about a field may come from an unknown value within that field. */
function isReadBy({ path, standIn }: UnknownValue, { code, field }: Problem): boolean {
  // What we do not support stays so, whatever its names and other texts turn out to be.
  if (code === Code.Unsupported || code === Code.UnsupportedIfOurs)
    return standIn === "guess" || DECIDING.includes(`${path.at(-1)}`);
  return standIn !== "none" && (path[0] !== "metadata" || field !== "");
}

/** Whether the value may turn something on or off. */
function isSetting({ field, standIn }: UnknownValue): boolean {
  return standIn === "guess" || /^metadata\.annotations(?:$|\.envoy-backends)/.test(field);
}

/** Whether the field is in a mapping that has an unknown value which decides what its other fields mean. */
function isDecidedByUnknown(unrendered: Unrendered, field: string): boolean {
  const ancestors = Array.from(field.matchAll(/[.[]/g), ({ index }) => field.slice(0, index));
  return (
    ancestors.some((ancestor) => DECIDING.some((key) => unrendered.at(`${ancestor}.${key}`))) ||
    // What a policy may set depends on the kind of its target.
    unrendered.at("spec.targetRefs[0].kind") !== undefined
  );
}
