import { fromBinary } from "@bufbuild/protobuf";
import { expect } from "chai";
import { decodeProcessorSettings } from "../../../lib/ext-proc/index.js";
import { encodeProcessorSettings, translate, validate } from "../../../lib/index.js";
import { ConfigSchema } from "../../../schemas/generated/proto/envoy/extensions/filters/http/header_to_metadata/v3/header_to_metadata_pb.js";
import { budgetPolicy } from "../../support/budgets.js";
import { trafficPolicy } from "../../support/kgateway-policies.js";
import { backendRef, gateway, route, rule, secret, staticBackend } from "../../support/objects.js";

const edge = gateway("gateway", [{}]);
const echo = staticBackend("echo", { host: "192.0.2.1", port: 80 });
const chat = route("chat", [{ name: "big", ...rule("/big", backendRef(echo)) }, rule("/", backendRef(echo))]);
const guard = (targets, apiKeyAuth = { secretRef: { name: "keys" } }) => trafficPolicy("keys", targets, { apiKeyAuth });
const run = (objects, options?) => translate([edge, echo, chat, secret("keys", { red: "k" }), ...objects], options);
const forAll = (more?) => ({ tokens: 5, per: "Target", ...more });

/** For each rule, the budgets that it states to the processor, or else the status that it answers. */
function claimsOf({ routes }) {
  return routes[0].virtualHosts[0].routes.slice(0, 2).map(({ action, typedPerFilterConfig }) => {
    if (action.case === "directResponse") return action.value.status;
    const config = typedPerFilterConfig["envoy-backends.budgets.claims"];
    const rules = config ? fromBinary(ConfigSchema, config.value).requestRules : [];
    return rules.map(({ onHeaderPresent }) => JSON.parse(onHeaderPresent.value));
  });
}

function problemsOf({ diagnostics }) {
  const own = diagnostics.filter(({ object }) => object?.kind === "LLMPolicy");
  return own.map(({ severity, code, field, message }) => `${severity} ${code} ${field}: ${message}`);
}

describe("an LLMPolicy's tokenBudgets", () => {
  // These ids are a part of stored keys, and so can never change.
  it("add up over a rule, its route, its listener and its Gateway, each with counters of its own", () => {
    const translation = run([
      budgetPolicy("both", [chat, [chat, "big"]], forAll({ window: "1d12h" })),
      budgetPolicy("edge", [edge, [edge, "l0"]], forAll({ window: "90s" })),
    ]);
    const outer = ["both:HTTPRoute/chat:129600s", "edge:Gateway/gateway/l0:90s", "edge:Gateway/gateway:90s"];
    expect(claimsOf(translation).map((claims) => claims.map(({ id }) => id.replace(/^default\//, "")))).to.eql([
      ["both:HTTPRoute/chat/big:129600s", ...outer],
      outer,
    ]);
    const { budgetPolicies } = decodeProcessorSettings(encodeProcessorSettings(translation.processor));
    expect(budgetPolicies).to.eql(["default/both", "default/edge"]);
  });

  it("are per consumer and pass in an outage by default", () => {
    const [[claim]] = claimsOf(run([guard([edge]), budgetPolicy("p", [chat], { tokens: 5 })]));
    const id = "default/p:HTTPRoute/chat:3600s";
    expect(claim).to.eql({ id, tokens: 5, windowMs: 3_600_000, per: "Consumer", onStoreFailure: "Allow" });
  });

  for (const [title, policy, problem] of [
    ["an empty window", budgetPolicy("p", [chat], forAll({ window: "0s" })), "give a window from 1s to 366d"],
    ["a window of over a year", budgetPolicy("p", [chat], forAll({ window: "366d1s" })), "from 1s to 366d"],
    ["a window twice", budgetPolicy("p", [chat], forAll(), forAll({ window: "60m" })), "keep one of the two"],
    ["no tokens", budgetPolicy("p", [edge], forAll({ tokens: 0 })), "spec.tokenBudgets[0].tokens"],
    ["a Backend as a target", budgetPolicy("p", [chat, echo], forAll()), "is for HTTPRoutes and Gateways"],
    ["no guard on a route", budgetPolicy("p", [chat], { tokens: 5 }), 'names the consumers of the HTTPRoute "chat"'],
    ["no guard on a Gateway", budgetPolicy("p", [edge], { tokens: 5 }), "or write per: Target"],
  ]) {
    it(`close their routes for ${title}`, () => {
      const translation = run([policy]);
      expect(problemsOf(translation).join())
        .to.match(/^error /)
        .and.include(problem);
      expect([...new Set(claimsOf(translation))]).to.eql([500]);
      expect(translation.processor).not.to.have.property("budgetPolicies");
    });
  }

  it("take neither another route's guard nor a disabled one for their own", () => {
    const policy = budgetPolicy("p", [chat], { tokens: 5 });
    for (const other of [guard([route("other", [])]), guard([chat], { disable: {} })]) {
      expect(claimsOf(run([policy, other]))).to.eql([500, 500]);
    }
    expect(problemsOf(run([policy, guard([[chat, "big"]])]))).to.eql([]);
    expect(problemsOf(run([policy], { ignorePolicies: true }))).to.eql([]);
  });

  it("draw only a warning from validate, as the guard may be in the cluster", () => {
    const objects = [edge, echo, chat, budgetPolicy("p", [chat], { tokens: 5 })];
    const { resources } = validate(objects.map((each) => JSON.stringify(each)).join("\n---\n"));
    const diagnostics = resources.flatMap((each) => each.diagnostics);
    expect([...new Set(diagnostics.map(({ severity, code }) => `${severity} ${code}`))]).to.eql([
      "warning ReferenceNotFound",
    ]);
  });

  it("cannot be named by an ExtensionRef", () => {
    const extensionRef = { group: "envoy-backends.dev", kind: "LLMPolicy", name: "p" };
    const naming = route("naming", [
      { ...rule("/naming", backendRef(echo)), filters: [{ type: "ExtensionRef", extensionRef }] },
    ]);
    const translation = run([naming, budgetPolicy("p", [chat], forAll())]);
    expect(claimsOf(translation)[0]).to.equal(500);
    expect(translation.diagnostics[0].message).to.include("name the route in the policy's targetRefs");
  });
});
