// What a repository has Kustomize or Helm make, and so does not hold as a manifest.
import { fieldOf, isObject, textAt, valueAt } from "../../../schemas/admission/json.js";
import { groupOf } from "../../../schemas/resource.js";
import { argoSourcesOf } from "./argo.js";

/** An object of one of these names, or a chart whose objects are named after them. */
export interface Maker {
  kind: "Secret" | "ConfigMap" | "Service" | "Chart";
  /** Empty if nothing that we have read names it. */
  namespace: string;
  names: string[];
}

/** Flux installs this Service itself, and repositories route their Git host's webhooks to it. */
export const FLUX_RECEIVER: Maker = { kind: "Service", namespace: "flux-system", names: ["webhook-receiver"] };

/** The generators and the charts of a kustomization. */
export function makersInKustomization(content: unknown): Maker[] {
  const listed = (key: string, kind: Maker["kind"]) =>
    [fieldOf(content, key) ?? []].flat().map((item) => ({
      kind,
      namespace: textAt(item, "namespace"),
      names: [textAt(item, "name"), textAt(item, "releaseName"), ...namesInValues(fieldOf(item, "valuesInline"))],
    }));
  return [
    ...listed("secretGenerator", "Secret"),
    ...listed("configMapGenerator", "ConfigMap"),
    ...listed("helmCharts", "Chart"),
  ];
}

/** The chart that an object installs, if it is Flux's HelmRelease or Argo CD's Application. */
export function chartInstalledBy(object: unknown): Maker[] {
  const type = `${textAt(object, "kind")}.${groupOf(textAt(object, "apiVersion"))}`;
  const spec = fieldOf(object, "spec");
  const name = textAt(object, "metadata", "name");
  if (type === "HelmRelease.helm.toolkit.fluxcd.io") {
    const target = textAt(spec, "targetNamespace");
    // Unless it is given, a release's name starts with its target namespace.
    const names = [name, textAt(spec, "releaseName") || target, textAt(spec, "chart", "spec", "chart")];
    const namespace = target || textAt(object, "metadata", "namespace");
    return [{ kind: "Chart", namespace, names: [...names, ...namesInValues(fieldOf(spec, "values"))] }];
  }
  return argoSourcesOf(object).flatMap(({ chart, release, namespace }) =>
    chart === "" ? [] : { kind: "Chart", namespace, names: [release, chart] },
  );
}

/** The names in a Chart.yaml: its own, and those of the charts that it wraps. */
export function namesInChart(chart: unknown): string[] {
  const charts = [chart, fieldOf(chart, "dependencies")].flat();
  return charts.flatMap((one) => [textAt(one, "name"), textAt(one, "alias")]);
}

/** The names that values give a release, and the parts of it that they turn on, such as Cilium's `hubble`. */
function namesInValues(values: unknown): string[] {
  const keys = isObject(values) ? Object.keys(values) : [];
  const parts = keys.filter((key) => valueAt(values, key, "enabled") === true);
  const holders = [values, ...keys.map((key) => fieldOf(values, key))];
  return [...parts, ...holders.flatMap((one) => [textAt(one, "fullnameOverride"), textAt(one, "nameOverride")])];
}
