import { isError, type Problem } from "../diagnostic.js";
import type { KgatewayRelease } from "../kgateway-release.js";
import { Kinds } from "../kinds.js";
import { idOf, type Resource, type ResourceId } from "../resource.js";
import { backendEntry, type Catalog, createCatalog, type Entry } from "./catalog.js";
import { AdmissionCode } from "./codes.js";
import { fieldOf, isObject, type JsonObject, textAt } from "./json.js";
import { checkMetadata } from "./metadata.js";
import { DNS_LABEL, DNS_SUBDOMAIN, type NameRule, SERVICE_NAME } from "./names.js";
import { findNearMiss } from "./near-miss.js";
import { normalize, type UnknownField } from "./normalize.js";
import { errorAt } from "./path.js";
import { AGENTGATEWAY_BACKEND, adviseRelease, explainPromptGuards } from "./release-advice.js";
import { describeUnknownField } from "./unknown-field.js";
import type { Unrendered } from "./unrendered.js";

/** The options of `createAdmission`. */
export interface AdmissionOptions {
  /** CustomResourceDefinitions that add kinds or replace bundled ones. One that cannot be used is left out. */
  crds?: readonly unknown[];
  /** The kgateway release whose Backend CRD applies, unless `crds` has one. The default is the CRD of June 2025. */
  kgateway?: KgatewayRelease;
  /** The namespace of objects that name none. The default is `default`. */
  namespace?: string;
}

/** The API server's answer. An object of a kind with no definition is `unknown`, and is not checked. */
export type Verdict =
  | { outcome: "admitted" | "unknown"; object: Resource; problems: Problem[] }
  | { outcome: "refused"; id: ResourceId; problems: Problem[] };

export function idIn(verdict: Verdict): ResourceId {
  return verdict.outcome === "refused" ? verdict.id : idOf(verdict.object);
}

/** Stands in for an API server that has one set of CRDs. It keeps no objects. */
export interface Admission {
  /**
   * Judges the creation of an object or, given its `old` version, an update. The verdict holds a copy with the defaults
   * and the namespace filled in, and `status` as it was. The input is not changed.
   */
  admit(object: unknown, old?: unknown): Verdict;
}

/**
 * Defaults and checks objects as an API server with these CRDs would, under strict field validation. Throws a RangeError
 * for a `kgateway` release that is not bundled.
 */
export function createAdmission(options: AdmissionOptions = {}): Admission {
  return admissionOfUnrendered(options);
}

/** The objects that have values which are known only after rendering. */
export type UnrenderedObjects = ReadonlyMap<unknown, Unrendered>;

/** An admission that does not judge those values. Its verdicts hold stand-ins for them. */
export function admissionOfUnrendered(
  { crds = [], kgateway, namespace = "default" }: AdmissionOptions,
  unrendered?: UnrenderedObjects,
): Admission {
  const catalog = createCatalog(crds, kgateway);
  return {
    admit(object, old) {
      const apiVersion = textAt(object, "apiVersion");
      const kind = textAt(object, "kind");
      const entry = catalog.get(kind)?.find((candidate) => candidate.apiVersion === apiVersion);
      const id: ResourceId = {
        apiVersion,
        kind,
        namespace: entry?.isNamespaced === false ? "" : textAt(object, "metadata", "namespace") || namespace,
        name: nameOf(object),
      };
      if (!isObject(object) || !apiVersion || !kind) return { outcome: "refused", id, problems: untyped(object) };
      return entry
        ? admitKnown(object, old, { id, entry, unrendered: unrendered?.get(object) })
        : admitUnknown(object, id, catalog);
    },
  };
}

/** The API server would end a generated name with five random characters. */
function nameOf(object: unknown): string {
  const name = textAt(object, "metadata", "name");
  const prefix = name === "" ? textAt(object, "metadata", "generateName") : "";
  return prefix === "" ? name : `${prefix.slice(0, 58)}xxxxx`;
}

function untyped(object: unknown): Problem[] {
  if (!isObject(object)) return [errorAt([], AdmissionCode.TypeInvalid, "must be a mapping with apiVersion and kind")];
  return ["apiVersion", "kind"]
    .filter((key) => textAt(object, key) === "")
    .map((key) => {
      const miscased = Object.keys(object).find((other) => other !== key && other.toLowerCase() === key.toLowerCase());
      const cure = miscased ? `write "${key}" in place of "${miscased}"` : "add it, as a string";
      return errorAt([key], AdmissionCode.Required, `is required; ${cure}`);
    });
}

function admitUnknown(object: JsonObject, id: ResourceId, catalog: Catalog): Verdict {
  const nearMiss = findNearMiss(id, object.spec, catalog);
  if (nearMiss) return { outcome: "refused", id, problems: [nearMiss] };
  const { apiVersion, kind, name, namespace } = id;
  const metadata = { ...(isObject(object.metadata) && object.metadata), name, namespace };
  const problems = kind === "AgentgatewayBackend" ? [AGENTGATEWAY_BACKEND] : [];
  return { outcome: "unknown", object: { ...object, apiVersion, kind, metadata }, problems };
}

/** What is known of an object before it is examined. */
interface Case {
  id: ResourceId;
  entry: Entry;
  unrendered?: Unrendered;
}

function admitKnown(given: JsonObject, old: unknown, known: Case): Verdict {
  const { id, entry } = known;
  const { object, problems } = examine(given, old, known);
  if (problems.some(isError)) return { outcome: "refused", id, problems: explain(problems, given, known) };
  if (entry.hasStatusSubresource && isObject(given.status)) object.status = given.status;
  return { outcome: "admitted", object: object as JsonObject & Resource, problems };
}

function explain(problems: Problem[], given: JsonObject, { id, entry, unrendered }: Case): Problem[] {
  if (!isKgateways(entry)) return problems;
  if (entry.kind === Kinds.TrafficPolicy.kind) return problems.map(explainPromptGuards);
  if (entry.kind !== Kinds.Backend.kind) return problems;
  return adviseRelease(
    problems,
    (release) =>
      examine(given, undefined, { id, entry: backendEntry(release), unrendered: unrendered?.anew() }).problems,
  );
}

function examine(
  given: JsonObject,
  old: unknown,
  { id, entry, unrendered }: Case,
): { object: JsonObject; problems: Problem[] } {
  const { object, unknown } = prepare(unrendered?.fillIn(given, entry.schema, entry.isNamespaced) ?? given, id, entry);
  const problems = unknown.flatMap((field) =>
    unrendered && field.key.includes("${") ? [] : (judgeUnknownField(field, given, entry) ?? []),
  );
  const metadata = unrendered?.knownMetadata(object.metadata) ?? object.metadata;
  for (const problem of checkMetadata(metadata, nameRuleOf(entry))) problems.push(problem);
  if (id.name === "" && !problems.some(({ field }) => field === "metadata" || field === "metadata.name")) {
    problems.push(errorAt(["metadata", "name"], AdmissionCode.Required, "is required; add it"));
  }
  entry.check(object, isObject(old) ? prepare(old, id, entry).object : undefined, problems, unrendered);
  return { object, problems };
}

/** The object as the API server validates it. */
function prepare(given: JsonObject, { name, namespace }: ResourceId, entry: Entry): ReturnType<typeof normalize> {
  const normalized = normalize(given, entry.schema);
  const { object } = normalized;
  if (entry.hasStatusSubresource && "status" in object) delete object.status;
  object.metadata ??= {};
  const { metadata } = object;
  if (isObject(metadata)) {
    if ((metadata.name ?? "") === "") metadata.name = name;
    if (typeof (metadata.namespace ?? "") === "string") metadata.namespace = namespace;
  }
  return normalized;
}

/**
 * An object that a cluster has stored passed that cluster's CRD, which may be newer than the bundled one. Its unknown
 * fields therefore do not refuse it. Only kgateway's kinds stay strict: its releases move a Backend's fields about, and
 * the field of a policy may be a guard.
 */
function judgeUnknownField(field: UnknownField, object: JsonObject, entry: Entry): Problem | undefined {
  const problem = describeUnknownField(field, entry.schema);
  const metadata = fieldOf(object, "metadata");
  if (!entry.isBundled || !textAt(metadata, "uid") || !textAt(metadata, "resourceVersion")) return problem;
  if (field.parent[0] === "status") return undefined;
  if (isKgateways(entry) && field.parent[0] !== "metadata") return problem;
  return { ...problem, severity: "warning", message: "is not in the bundled definition, and has no effect" };
}

function isKgateways({ group, isBundled }: Entry): boolean {
  return isBundled && group === Kinds.Backend.group;
}

function nameRuleOf({ group, kind }: Entry): NameRule {
  if (group !== "") return DNS_SUBDOMAIN;
  return kind === "Service" ? SERVICE_NAME : kind === "Namespace" ? DNS_LABEL : DNS_SUBDOMAIN;
}
