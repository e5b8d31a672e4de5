import { expect } from "chai";
import { translate } from "../../../translators/translate.js";
import { aiBackend, llmPolicy, member, withRoutes } from "../../support/ai-backends.js";
import { gateway, staticBackend } from "../../support/objects.js";
import { serverPool } from "../../support/pools.js";

const hosted = aiBackend("hosted", member({ token: "token" }));
const neighbour = aiBackend("neighbour", member({ token: "token" }));
const edge = gateway("gateway", [{ name: "http", protocol: "HTTP", port: 8080 }]);
const errorsOf = ({ diagnostics }) => diagnostics.filter(({ severity }) => severity === "error");

/** The status with which the route to a Backend answers by itself, if it does. */
function directStatus({ routes: tables }, name) {
  const routes = tables.flatMap(({ virtualHosts }) => virtualHosts.flatMap(({ routes }) => routes));
  const { action } = routes.find(({ match }) => match.pathSpecifier.value === `/${name}`);
  return action.case === "directResponse" ? action.value.status : undefined;
}

describe("an LLMPolicy for a backend", () => {
  const web = staticBackend("web", [{ host: "192.0.2.1", port: 80 }]);
  // biome-ignore format: a table
  const misfits = [
    ["a Backend that is not AI", web, { formats: ["OpenAIChat"] }, "spec.targetRefs[0]", "not of type AI"],
    ["a fallback for a Backend", hosted, { failover: { fallbackRef: { name: "neighbour" } } }, "spec.failover.fallbackRef", "later priority"],
    ["an identity for a pool", serverPool("pool"), { identity: "Gateway" }, "spec.identity", "is for AI Backends"],
    ["a queue for a Backend", hosted, { queue: {} }, "spec.queue", "is for pools"],
    ["a queue for a Gateway", edge, { queue: {} }, "spec.queue", "policy of its own"],
    ["a queue with no time to wait", serverPool("pool"), { queue: { maxWait: "0s" } }, "spec.queue.maxWait", "more than 0"],
    ["a queue with too long a wait", serverPool("pool"), { queue: { maxWait: "10m1s" } }, "spec.queue.maxWait", "at most 10m"],
    ["formats for a Gateway", edge, { formats: ["OpenAIChat"] }, "spec.formats", "policy of its own"],
  ];
  for (const [what, target, spec, field, advice] of misfits) {
    it(`refuses ${what}`, () => {
      const errors = errorsOf(translate([target, neighbour, llmPolicy(target, spec)]));
      expect(errors.find((error) => error.field === field)?.message).to.contain(advice);
    });
  }

  it("makes only its own target answer 500 while it has an error", () => {
    const broken = llmPolicy(hosted, { failover: { fallbackRef: { name: "neighbour" } } });
    const translation = translate([edge, ...withRoutes([hosted, neighbour]), broken]);
    expect(["hosted", "neighbour"].map((name) => directStatus(translation, name))).to.eql([500, undefined]);
  });

  it("refuses a format that no member offers, and says how to have it", () => {
    const [error] = errorsOf(translate([hosted, llmPolicy(hosted, { formats: ["AnthropicMessages"] })]));
    expect(error.message).to.contain("AnthropicMessages").and.contain("hostOverride");
  });

  it("takes each field from the oldest policy that sets it", () => {
    const backend = aiBackend("ai", [[member({})], [member({})]]);
    const made = (name, year, spec) => ({
      ...llmPolicy(backend, spec),
      metadata: { name, creationTimestamp: `${year}-01-01T00:00:00Z` },
    });
    const older = made("b", 2020, { failover: { statusCodes: [401] } });
    const newer = made("a", 2021, { formats: ["OpenAIChat"], failover: { statusCodes: [404] } });
    const [{ formats, failover }] = translate([backend, newer, older]).processor.providers;
    expect([formats, failover.statusCodes]).to.eql([["OpenAIChat"], [401]]);
  });
});
