import { expect } from "chai";
import { Registry } from "prom-client";
import { createUsageMetrics } from "../../../../lib/ext-proc/usage/usage-metrics.js";
import { metricValue } from "../../../support/picker-client.js";

const CHARGE = { input: 7, output: 3, cacheRead: 4, reasoning: 1, estimated: { input: 0, output: 2 } };
const REQUEST = {
  ...{ backend: "b", operation: "chat", outcome: "complete", requestModel: "m", responseModel: "m" },
  ...{ inputTokens: 7, outputTokens: 3, timeToFirstTokenMs: 100, durationMs: 300 },
};

function setUp() {
  const [registry, clock] = [new Registry(), { now: 0 }];
  const series = async (name) => (await registry.getSingleMetric(name).get()).values;
  const labelValues = async (name, label) => new Set((await series(name)).map(({ labels }) => labels[label]));
  return { registry, clock, series, labelValues, metrics: createUsageMetrics(registry, () => clock.now) };
}

describe("the metrics of LLM requests", () => {
  it("keep the released labels where there is no consumer, and count the parts apart", async () => {
    const { registry, metrics } = setUp();
    metrics.countTokens({ backend: "b", model: "m" }, CHARGE);
    expect((await registry.metrics()).match(/^envoy_backends_.*/gm)).to.eql([
      'envoy_backends_tokens_total{backend="b",model="m",type="input"} 7',
      'envoy_backends_tokens_total{backend="b",model="m",type="output"} 3',
      'envoy_backends_token_details_total{backend="b",model="m",type="cache_read"} 4',
      'envoy_backends_token_details_total{backend="b",model="m",type="reasoning"} 1',
      'envoy_backends_estimated_tokens_total{backend="b",model="m",type="input"} 0',
      'envoy_backends_estimated_tokens_total{backend="b",model="m",type="output"} 2',
    ]);
  });

  it("time each token after the first, and keep estimates and failures out of the usage histogram", async () => {
    const { metrics, series } = setUp();
    for (const more of [{}, { estimated: true }, { outcome: "incomplete" }]) metrics.observe({ ...REQUEST, ...more });
    const sums = async (name) =>
      (await series(name)).flatMap(({ metricName, value }) => (metricName.endsWith("_sum") ? value : []));
    expect(await sums("gen_ai_client_token_usage")).to.eql([7, 3]);
    expect(await sums("gen_ai_server_time_per_output_token_seconds")).to.eql([0.1]);
    expect(await sums("gen_ai_server_request_duration_seconds")).to.eql([0.6, 0.3]);
  });

  it("bound the consumers of a backend, and lose no token by it", async () => {
    const { registry, metrics, labelValues } = setUp();
    for (let index = 0; index < 2100; index++) metrics.countTokens({ backend: "b", consumer: `c${index}` }, CHARGE);
    metrics.countTokens({ backend: "other", consumer: "c".repeat(129) }, CHARGE);
    expect((await labelValues("envoy_backends_tokens_total", "consumer")).size).to.equal(2001);
    expect(await metricValue(registry, "tokens_total", { consumer: "(other)" })).to.equal(1010);
  });

  it("label only the models that a server has taken, and only so many", async () => {
    const { metrics, labelValues } = setUp();
    const models = () => labelValues("gen_ai_server_request_duration_seconds", "gen_ai_request_model");
    metrics.observe({ ...REQUEST, requestModel: "made-up", outcome: "error", status: 404 });
    expect([...(await models())]).to.eql(["(other)"]);
    for (let index = 0; index < 100; index++) metrics.observe({ ...REQUEST, requestModel: `m${index}` });
    expect((await models()).size).to.equal(65);
  });

  it("drop a consumer after an idle day, and every series of a backend that is gone", async () => {
    const { registry, metrics, clock, labelValues } = setUp();
    metrics.countTokens({ backend: "b", consumer: "idle" }, CHARGE);
    clock.now = 24 * 3600 * 1000 + 1;
    metrics.countTokens({ backend: "b", consumer: "busy" }, CHARGE);
    metrics.countUnstated("b");
    for (const more of [{}, { outcome: "error", status: 500 }]) metrics.observe({ ...REQUEST, ...more });
    metrics.sweep(() => false);
    expect([...(await labelValues("envoy_backends_tokens_total", "consumer"))]).to.eql(["busy"]);
    metrics.sweep((backend) => backend === "b");
    expect(await registry.metrics()).not.to.include("backend=");
  });
});
