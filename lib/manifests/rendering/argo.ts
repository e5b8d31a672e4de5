// The little that we read of Argo CD's Application.
import { fieldOf, isObject, textAt, valueAt } from "../../../schemas/admission/json.js";
import { DNS_LABEL } from "../../../schemas/admission/names.js";
import { groupOf } from "../../../schemas/resource.js";

/** One of the places that an Application takes its manifests from. */
export interface ArgoSource {
  /** A folder of a Git repository. Empty for a chart from a registry. */
  path: string;
  chart: string;
  /** The name of the Helm release, if the source turns out to be a chart. */
  release: string;
  /** Objects get it if they name none. Empty if it is absent, or still a template. */
  namespace: string;
  isRecursive: boolean;
  /** Set if a plugin or a glob decides which files of the folder are manifests. */
  isSelective: boolean;
  /** It has the fields of a kustomization. */
  kustomize: unknown;
}

/** Whether this is an Application, or an ApplicationSet, which makes them from a template. */
export function isArgoApplication(object: unknown): boolean {
  return (
    groupOf(textAt(object, "apiVersion")) === "argoproj.io" && /^Application(?:Set)?$/.test(textAt(object, "kind"))
  );
}

/** An ApplicationSet has none, since its generators decide them. */
export function argoSourcesOf(object: unknown): ArgoSource[] {
  if (!isArgoApplication(object)) return [];
  const spec = fieldOf(object, "spec");
  const namespace = textAt(spec, "destination", "namespace");
  // Argo CD ignores `source` beside `sources`.
  const sources = [fieldOf(spec, "sources") ?? fieldOf(spec, "source")].flat().filter(isObject);
  return sources.map((source) => ({
    path: textAt(source, "path"),
    chart: textAt(source, "chart"),
    release: textAt(source, "helm", "releaseName") || textAt(object, "metadata", "name"),
    namespace: DNS_LABEL.test(namespace) ? namespace : "",
    isRecursive: valueAt(source, "directory", "recurse") === true,
    isSelective: isObject(source.plugin) || ["include", "exclude"].some((key) => textAt(source, "directory", key)),
    kustomize: source.kustomize,
  }));
}
