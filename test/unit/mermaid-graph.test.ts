import { expect } from "chai";
import { mermaidGraph } from "../../lib/index.js";
import { aiBackend, llmPolicy, member } from "../support/ai-backends.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { backendRef, gateway, route, routeTo, rule, staticBackend } from "../support/objects.js";
import { serverPool } from "../support/pools.js";

const edge = gateway("gateway", [{}]);
const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
const linesOf = (...args) =>
  mermaidGraph(...args)
    .trim()
    .split("\n  ");

describe("mermaidGraph", () => {
  it("draws a pool's fallback and the policies at each level, whatever the order of the objects", () => {
    const [pool, hosted] = [serverPool("pool"), aiBackend("hosted", member({ token: "hush" }))];
    const objects = [
      ...[edge, web, routeTo(web), pool, hosted, routeTo(pool)],
      llmPolicy(pool, { failover: { fallbackRef: { name: "hosted" } } }),
      trafficPolicy("quick", [[edge, "l0"], routeTo(web)], { timeouts: { request: "5s" } }),
    ];
    expect(linesOf(objects)).to.include.members([
      'backend_LLMServerPool_default_pool -.->|"fallback"| backend_Backend_default_hosted',
      "policy_LLMPolicy_default_pool -.- backend_LLMServerPool_default_pool",
      'policy_TrafficPolicy_default_quick -.-|"l0"| gateway_Gateway_default_gateway',
      "policy_TrafficPolicy_default_quick -.- route_HTTPRoute_default_web",
    ]);
    expect(mermaidGraph(objects.toReversed())).to.equal(mermaidGraph(objects)).and.not.contain("hush");
  });

  it("marks what is broken, and keeps apart the objects whose ids would be alike", () => {
    const lines = linesOf([edge, route("site", [rule("/", backendRef("a-b"), backendRef("a.b"))])]);
    expect(lines.filter((line) => line.endsWith(":::broken"))).to.eql([
      'backend_Backend_default_a_b[("Backend default/a-b")]:::broken',
      'backend_Backend_default_a_b__2[("Backend default/a.b")]:::broken',
    ]);
  });

  it("draws a Gateway that is refused", () => {
    expect(linesOf([gateway("bad", [{ port: 0 }])])[1]).to.equal(
      'gateway_Gateway_default_bad(["Gateway default/bad"]):::broken',
    );
  });

  it("leaves out the routes of the Gateways that were not asked for", () => {
    const other = route("other", [rule("/", backendRef(web))], { parentRefs: [{ name: "second" }] });
    const objects = [edge, gateway("second", [{}]), web, routeTo(web), other];
    expect(mermaidGraph(objects, { gateways: ["default/second"] })).to.not.match(
      /default\/gateway|HTTPRoute default\/web/,
    );
  });

  it("writes users' text so that Mermaid shows it as it is, and hides a credential that a route matches", () => {
    const value = '"] --> x["<b>`**a**` $$b$$ fa:fa-car %%{init}%% #35; | direction TB www.a.test';
    const headers = [
      { name: "x-text", value },
      { name: "authorization", value: "hush" },
    ];
    const lines = linesOf([edge, web, route("site", [{ matches: [{ headers }], backendRefs: [backendRef(web)] }])]);
    const [, label] = /^\w+ -->\|"(.*)"\| \w+$/.exec(lines.at(-1));
    expect(label.replace(/#\d+;/g, ""))
      .to.match(/^[a-z\d/.=, -]+$/i)
      .and.not.match(/www\.|direction /);
    expect(label.replace(/#(\d+);/g, (_, code) => String.fromCodePoint(code))).to.equal(
      `/, x-text=${value}, authorization=[redacted]`,
    );
  });
});
