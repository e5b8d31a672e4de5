import { readFileSync } from "node:fs";
import { expect } from "chai";
import { load } from "js-yaml";
import { Registry } from "prom-client";
import { createProcessor } from "../../lib/ext-proc/index.js";
import { translate } from "../../lib/index.js";
import { alertRules, panelQueries, podMonitors } from "../support/monitoring.js";
import { v1Pool } from "../support/pools.js";

/** Envoy's own, which only the run with a real Prometheus can show. */
const ENVOY_METRIC = /\benvoy_http_/;

/** The labels of each series that a processor can have, by its name. */
function processorSeries() {
  const registry = new Registry();
  createProcessor({ registry }).close();
  return new Map(
    registry.getMetricsAsArray().flatMap(({ name, type, labelNames }) => {
      if (type !== "histogram") return [[name, labelNames]];
      return [
        ...["sum", "count"].map((part) => [`${name}_${part}`, labelNames]),
        [`${name}_bucket`, [...labelNames, "le"]],
      ];
    }),
  );
}

describe("the shipped monitoring", () => {
  it("names only metrics and labels that the processor has", () => {
    const series = processorSeries();
    for (const { expr } of [...panelQueries, ...alertRules].filter(({ expr }) => !ENVOY_METRIC.test(expr))) {
      const names = expr.match(/(?<![\w{]|, )(?:envoy_backends|gen_ai)_\w+/g);
      expect([...series.keys()], expr).to.include.members(names);
      const labels = expr.match(/(?<=by \([\w, ]*)\w+|\w+(?=[=!]~?")/g) ?? [];
      expect(
        names.flatMap((name) => series.get(name)),
        expr,
      ).to.include.members(labels);
    }
  });

  it("scrapes ports that the gateway's Pods and the pickers' Pods have", () => {
    const gateway = load(readFileSync("fixtures/deploy/deployment.yaml", "utf8"));
    const picker = translate([v1Pool("pool")]).kubernetes.find(({ kind }) => kind === "Deployment");
    for (const [index, { spec }] of [gateway, picker].entries()) {
      const { selector, podMetricsEndpoints } = podMonitors[index].spec;
      const { containers, initContainers = [] } = spec.template.spec;
      const ports = [...initContainers, ...containers].flatMap(({ ports }) => ports.map(({ name }) => name));
      expect(spec.template.metadata.labels).to.include(selector.matchLabels);
      expect(ports).to.include.members(podMetricsEndpoints.map(({ port }) => port));
    }
  });

  it("has each of its alerts in the manual", () => {
    const listed = readFileSync("docs/observability.md", "utf8").match(/(?<=^\| `)LLM\w+/gm);
    expect(listed).to.deep.equal(alertRules.map(({ alert }) => alert));
  });
});
