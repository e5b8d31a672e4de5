import type { Problem } from "../diagnostic.js";
import { groupOf, type ResourceId } from "../resource.js";
import type { Catalog, Entry } from "./catalog.js";
import { AdmissionCode } from "./codes.js";
import { isObject } from "./json.js";
import { KIND_NAME } from "./names.js";
import { errorAt } from "./path.js";
import { alternatives, editsBetween } from "./suggest.js";

/** Projects with kinds of their own that have our names, and at times our shapes. */
const NAMESAKES = /(?:^|\.)(?:envoyproxy\.io|istio\.io|knative\.dev|linkerd\.io|gateway\.gloo\.solo\.io)$/;

/** Explains an unknown kind that looks like a slip for a known one, which skipping would hide. */
export function findNearMiss({ apiVersion, kind }: ResourceId, spec: unknown, catalog: Catalog): Problem | undefined {
  if (!KIND_NAME.test(kind)) {
    return errorAt(["kind"], AdmissionCode.UnknownKind, `must be ${KIND_NAME.description}`);
  }
  const group = groupOf(apiVersion);
  if (NAMESAKES.test(group) && !catalog.get(kind)?.some((entry) => entry.group === group)) return undefined;
  const entries = [...catalog.values()].flat();
  const namesakes = entries.filter((entry) => entry.kind.toLowerCase() === kind.toLowerCase());
  const isOurGroup = entries.some((entry) => entry.isBundled && entry.group === group && group.includes("."));
  const meant = [
    namesakes.filter(
      (entry) =>
        entry.group === group ||
        (isOurGroup && entry.isBundled) ||
        isRelated(apiVersion, entry) ||
        hasShapeOf(spec, entry),
    ),
    entries.filter(
      (entry) => entry.isBundled && entry.apiVersion === apiVersion && editsBetween(entry.kind, kind) === 1,
    ),
  ].find((candidates) => candidates.length > 0);
  const [first] = meant ?? [];
  if (!meant || !first) return undefined;

  if (meant.some((entry) => entry.apiVersion === apiVersion)) {
    return errorAt(["kind"], AdmissionCode.UnknownKind, `${apiVersion} has no ${kind}; write "${first.kind}"`);
  }
  const versions = alternatives(meant.map((entry) => entry.apiVersion));
  const cure = `write ${versions}${first.kind === kind ? "" : ` and the kind "${first.kind}"`}, or supply its CRD`;
  return errorAt(["apiVersion"], AdmissionCode.UnknownKind, `no ${kind} is known in ${apiVersion}; ${cure}`);
}

function isRelated(apiVersion: string, entry: Entry): boolean {
  const group = groupOf(apiVersion).toLowerCase();
  if (group === "" || group === "core") return true;
  if (entry.group === "") return !group.includes(".");
  return entry.isBundled ? resemblesGroup(group, entry.group) : editsBetween(group, entry.group) <= MAX_GROUP_EDITS;
}

const MAX_GROUP_EDITS = 3;

/** Whether a group is a few edits from a known one, or under the same domain. */
export function resemblesGroup(group: string, known: string): boolean {
  const owner = (name: string) => name.split(".").slice(-2).join(".").replace(/^x-/, "");
  return editsBetween(group, known) <= MAX_GROUP_EDITS || owner(group) === owner(known);
}

function hasShapeOf(spec: unknown, { group, isBundled, schema }: Entry): boolean {
  const { properties = {}, required = [] } = schema.properties?.spec ?? {};
  const fields = isObject(spec) ? Object.keys(spec) : [];
  const fits =
    fields.every((field) => Object.hasOwn(properties, field)) && required.every((one) => fields.includes(one));
  return isBundled && group !== "" && fields.length > 0 && fits;
}
