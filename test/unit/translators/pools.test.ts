import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect } from "chai";
import { parseManifests } from "../../../lib/manifests/parse-manifests.js";
import { createAdmission } from "../../../schemas/admission/admit.js";
import { translate } from "../../../translators/translate.js";
import { podOf } from "../../support/model-server.js";
import { backendRef } from "../../support/objects.js";
import {
  ALPHA_GROUP,
  inferenceModel,
  llmService,
  namesPicker,
  pickerService,
  poolMember,
  serverPool,
  v1Pool,
} from "../../support/pools.js";

const SHARED = new URL("../../../../shared/inference/", import.meta.url);
const GATEWAY_API = "gateway.networking.k8s.io/v1";

const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });
const bornIn = (year, object) => withMetadata(object, { creationTimestamp: `${year}-01-01T00:00:00Z` });
const hosted = (objects, options = {}) => translate(objects, { hostPickers: "unnamed", ...options });
const settingsOf = (objects, options?) => hosted(objects, options).processor.pools[0];
const problemsOf = ({ diagnostics }) => diagnostics.map(({ object, code, field }) => `${object.name} ${code} ${field}`);
const statusOf = ({ statuses }, name) => statuses.find((status) => status.name === name).status;
const brief = ({ conditions }) => conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`);

function alphaPool(version, extensionRef) {
  const spec = { selector: { app: "pool" }, targetPortNumber: 8000, extensionRef };
  return { apiVersion: `${ALPHA_GROUP}/${version}`, kind: "InferencePool", metadata: { name: "pool" }, spec };
}

function routedBy(name, port, pool) {
  const listeners = [{ name: "http", protocol: "HTTP", port }];
  return [
    { apiVersion: GATEWAY_API, kind: "Gateway", metadata: { name }, spec: { gatewayClassName: "any", listeners } },
    {
      apiVersion: GATEWAY_API,
      kind: "HTTPRoute",
      metadata: { name: `${name}-route` },
      spec: { parentRefs: [{ name }], rules: [{ backendRefs: [backendRef(pool)] }] },
    },
  ];
}

describe("a pool", () => {
  it("is told what it lacks, and leaves its neighbours alone", () => {
    const translation = hosted([
      { ...serverPool("bare"), spec: undefined },
      { ...serverPool("empty"), spec: { modelServerSelector: {}, targetPort: 0 } },
      serverPool("podless"),
    ]);
    expect(problemsOf(translation)).to.have.members([
      "bare MissingField spec.modelServerSelector",
      "bare MissingField spec.targetPort",
      "empty MissingField spec.modelServerSelector",
      "empty InvalidValue spec.targetPort",
    ]);
    for (const { message } of translation.diagnostics) expect(message).to.match(/; give .* such as /);
    expect(brief(statusOf(translation, "bare"))).to.deep.equal(["Accepted=False Invalid"]);
    expect(brief(statusOf(translation, "podless"))).to.deep.equal(["Accepted=True Accepted"]);
    expect(translation.processor.pools.map(({ id }) => id)).to.deep.equal(["llmserverpool_default_podless_0"]);
  });

  it("has each ready Pod that it selects, at each active port", () => {
    const labels = { app: "pool", tier: "gpu" };
    const pod = (name, host, metadata = {}, status = {}) => {
      const ready = withMetadata(podOf({ name, host }, labels), metadata);
      return { ...ready, status: { ...ready.status, ...status } };
    };
    const { endpoints } = settingsOf([
      v1Pool("pool", [8000, 8001], { selector: { matchLabels: labels } }),
      pod("ipv6", "2001:DB8:0::1"),
      pod("one-port", "192.0.2.1", { annotations: { "inference.networking.k8s.io/active-ports": "8001, 9" } }),
      pod("written", "192.0.2.2", { annotations: { "llm-d.ai/active-ports": "8000" } }, { conditions: undefined }),
      pod("unready", "192.0.2.3", {}, { conditions: [{ type: "Ready", status: "False" }] }),
      pod("terminating", "192.0.2.4", { deletionTimestamp: "2025-01-01T00:00:00Z" }),
      pod("elsewhere", "192.0.2.5", { namespace: "other" }),
      pod("half-labelled", "192.0.2.6", { labels: { app: "pool" } }),
      pod("pending", "192.0.2.7", {}, { conditions: undefined, phase: "Pending" }),
      pod("no-address", undefined),
    ]);
    expect(endpoints).to.deep.equal(["192.0.2.1:8001", "192.0.2.2:8000", "[2001:db8::1]:8000", "[2001:db8::1]:8001"]);
  });

  it("uses terminating Pods only while they are ready and no other is", () => {
    const pod = (host, status, deletionTimestamp?) => ({
      ...withMetadata(podOf({ name: `pod-${host.at(-1)}`, host }, { app: "pool" }), { deletionTimestamp }),
      status: { podIP: host, conditions: [{ type: "Ready", status }] },
    });
    const leaving = [
      pod("192.0.2.1", "True", "2025-01-01T00:00:00Z"),
      pod("192.0.2.2", "False", "2025-01-01T00:00:00Z"),
    ];
    const beside = (status) => settingsOf([v1Pool("pool"), ...leaving, pod("192.0.2.3", status)]).endpoints;
    expect([beside("False"), beside("True")]).to.deep.equal([["192.0.2.1:8000"], ["192.0.2.3:8000"]]);
  });

  it("takes for its picker only a Service that it owns", () => {
    const pool = withMetadata(serverPool("pool"), { uid: "1" });
    const [service, slice] = pickerService("pool-endpoint-picker", 9002);
    const ownedBy = ({ apiVersion, kind, metadata: { name } }) => ({
      ownerReferences: [{ apiVersion, kind, name, uid: "1", controller: true }],
    });
    function outcome(metadata) {
      const translation = translate([pool, withMetadata(service, metadata), slice]);
      return [translation.endpoints[0].endpoints.length, ...problemsOf(translation)];
    }
    const labels = { "app.kubernetes.io/managed-by": "envoy-backends" };
    for (const ours of [ownedBy(pool), { labels }]) expect(outcome(ours)).to.deep.equal([1]);
    for (const strangers of [{}, ownedBy(serverPool("other")), { labels, ...ownedBy(v1Pool("pool")) }]) {
      expect(outcome(strangers)).to.deep.equal([0, "pool InvalidReference metadata.name"]);
    }
  });

  it("passes undeclared models on in v1 alone, unless an option says otherwise", () => {
    const passes = (pool, undeclaredModels?) => "otherModels" in settingsOf([pool], { undeclaredModels });
    expect([passes(v1Pool("p")), passes(v1Pool("p"), "refuse")]).to.deep.equal([true, false]);
    expect([passes(serverPool("p")), passes(serverPool("p"), "pass")]).to.deep.equal([false, true]);
  });

  it("gets the picker that the options and its spec call for", () => {
    const objects = [
      serverPool("unnamed"),
      v1Pool("served", [8000], namesPicker("served")),
      v1Pool("unserved", [8000], namesPicker("unserved")),
      ...pickerService("served", 9002),
      pickerService("unserved")[0],
    ];
    const hostedUnder = (hostPickers) =>
      translate(objects, { hostPickers }).processor.pools.map(({ id }) => id.split("_")[2]);
    expect(["none", "unnamed", "unserved", "all"].map(hostedUnder)).to.deep.equal([
      [],
      ["unnamed"],
      ["unserved", "unnamed"],
      ["served", "unserved", "unnamed"],
    ]);
  });

  it("passes to its own picker the options that they must share", () => {
    const { kubernetes } = translate([serverPool("pool")], { undeclaredModels: "pass", maxBodyBytes: 5 });
    const [{ args }] = kubernetes.find(({ kind }) => kind === "Deployment").spec.template.spec.containers;
    expect(args.join(" ")).to.contain("--max-body-bytes 5 --undeclared-models pass");
  });

  it("does not take the picker of an older pool of its name", () => {
    const translation = translate([bornIn(2025, serverPool("pool")), bornIn(2024, v1Pool("pool"))]);
    expect(translation.diagnostics.map(({ object }) => object.kind)).to.deep.equal(["LLMServerPool"]);
    expect(translation.kubernetes.filter(({ kind }) => kind === "Deployment")).to.have.length(1);
  });

  it("has as parents the Gateways that route to it", () => {
    const pool = v1Pool("pool");
    const { parents } = statusOf(translate([pool, ...routedBy("a", 80, pool), ...routedBy("b", 81, pool)]), "pool");
    expect(parents.map(({ parentRef }) => parentRef.name)).to.deep.equal(["a", "b"]);
    expect(brief(parents[0])).to.deep.equal(["Accepted=True Accepted", "ResolvedRefs=True ResolvedRefs"]);
    expect(statusOf(translate([pool]), "pool")).to.deep.equal({ parents: [] });
  });

  it("says, in the words of its version, that its picker's Service is missing", () => {
    const statusFor = (pool) => statusOf(translate([pool, ...routedBy("a", 80, pool)]), "pool");
    const unresolved = ["Accepted=True Accepted", "ResolvedRefs=False InvalidExtensionRef"];
    expect(brief(statusFor(v1Pool("pool", [8000], namesPicker("gone"))).parents[0])).to.deep.equal(unresolved);
    expect(brief(statusFor(alphaPool("v1alpha2", { name: "gone" })).parent[0])).to.deep.equal(unresolved);
    expect(brief(statusFor(alphaPool("v1alpha1", { name: "gone" })))).to.deep.equal([
      "Ready=False EndpointPickerNotHealthy",
    ]);
  });

  it("can have only a Service as its picker", () => {
    const translation = translate([alphaPool("v1alpha2", { name: "picker", kind: "Pod" })]);
    expect(problemsOf(translation)).to.deep.equal(["pool InvalidReference spec.extensionRef"]);
  });
});

describe("the models of a pool", () => {
  const pool = serverPool("pool");
  const here = [{ name: "pool" }];

  it("are critical by criticality or by objective, and share evenly without weights", () => {
    const { models } = settingsOf([
      pool,
      inferenceModel("a", pool, { criticality: "Critical", targetModels: [{ name: "x" }, { name: "y" }] }),
      inferenceModel("b", pool, { criticality: "Standard" }),
      llmService("service", here, [{ name: "c", objective: {} }, { name: "d" }]),
      inferenceModel("e", v1Pool("pool")),
    ]);
    expect(models.map(({ name, critical }) => `${name} ${critical}`)).to.deep.equal([
      "a true",
      "b false",
      "c true",
      "d false",
    ]);
    expect(models[0].targets.map(({ weight }) => weight)).to.deep.equal([1, 1]);
  });

  it("go to the older of two objects, and the other keeps the rest of its own", () => {
    const translation = hosted([
      pool,
      bornIn(2025, llmService("a-younger", here, [{ name: "shared" }, { name: "own" }])),
      bornIn(2024, inferenceModel("z-older", pool, { modelName: "shared", criticality: "Critical" })),
    ]);
    expect(translation.processor.pools[0].models).to.deep.equal([
      { name: "own", critical: false, targets: [] },
      { name: "shared", critical: true, targets: [] },
    ]);
    expect(brief(statusOf(translation, "z-older"))).to.deep.equal(["Accepted=True Accepted"]);
    expect(brief(statusOf(translation, "a-younger"))).to.deep.equal(["Accepted=False ModelNameInUse"]);
    expect(translation.diagnostics[0].message).to.contain('InferenceModel "z-older"');
  });

  it("follow rewrites: an exact match before a catch-all, then the oldest object, then the first rule", () => {
    const v1 = v1Pool("pool");
    const rule = (modelRewrite, ...names) => ({
      matches: names.map((value) => ({ model: { value } })),
      targets: [{ modelRewrite }],
    });
    const rewrite = (year, ...rules) => bornIn(year, poolMember("InferenceModelRewrite", `r${year}`, v1, { rules }));
    const { models, otherModels } = settingsOf([
      v1,
      rewrite(2024, rule("older-catch-all"), rule("first", "a"), rule("second", "a")),
      rewrite(2025, rule("younger", "a", "b"), rule("younger-catch-all")),
    ]);
    expect([...models, otherModels].map(({ targets }) => targets[0].name)).to.deep.equal([
      "first",
      "younger",
      "older-catch-all",
    ]);
  });

  it("are critical under an objective whose priority is not negative", () => {
    const v1 = v1Pool("pool");
    const objective = (name, priority?) => poolMember("InferenceObjective", name, v1, { priority });
    const { objectives } = settingsOf([v1, objective("a", -1), objective("b", 0), objective("c")]);
    expect(objectives.map(({ critical }) => critical)).to.deep.equal([false, true, true]);
  });

  it("go to the older of two namesakes in llm-d.ai and its twin group", () => {
    const v1 = v1Pool("pool");
    const inLlmD = (object) => ({ ...object, apiVersion: "llm-d.ai/v1alpha2" });
    const objective = (priority) => poolMember("InferenceObjective", "o", v1, { priority });
    const rewrite = (modelRewrite) =>
      poolMember("InferenceModelRewrite", "r", v1, { rules: [{ targets: [{ modelRewrite }] }] });
    const translation = hosted([
      v1,
      ...[objective(-1), inLlmD(rewrite("older"))].map((object) => bornIn(2024, object)),
      ...[inLlmD(objective(1)), rewrite("younger")].map((object) => bornIn(2025, object)),
    ]);
    const { objectives, otherModels } = translation.processor.pools[0];
    expect([objectives, otherModels.targets[0].name]).to.deep.equal([
      [{ name: "o", critical: false, priority: -1 }],
      "older",
    ]);
    expect(translation.diagnostics.map(({ object, code }) => `${object.apiVersion} ${code}`)).to.have.members([
      "llm-d.ai/v1alpha2 IgnoredField",
      `${ALPHA_GROUP}/v1alpha2 ModelNameInUse`,
    ]);
  });

  it("cannot come from another namespace", () => {
    const service = llmService("intruder", [{ name: "pool", namespace: "default" }], [{ name: "m" }]);
    const translation = hosted([pool, withMetadata(service, { namespace: "other" })]);
    expect(problemsOf(translation)).to.deep.equal(["intruder ReferenceNotPermitted spec.poolRef[0].namespace"]);
    expect(brief(statusOf(translation, "intruder"))).to.deep.equal(["Accepted=False Invalid"]);
    expect(translation.processor.pools[0].models).to.deep.equal([]);
  });

  it("are each left out for their own mistakes alone", () => {
    const translation = hosted([
      pool,
      llmService(
        "s",
        [...here, { kind: "Service", name: "pool" }],
        [
          {},
          { name: "negative", targetModels: [{ name: "x", weight: -1 }] },
          { name: "mixed", targetModels: [{ name: "x", weight: 1 }, { name: "y" }] },
          { name: "sound" },
          { name: "sound" },
        ],
      ),
      inferenceModel("early", pool, { poolRef: { ...backendRef(pool), name: "later" } }),
    ]);
    expect(problemsOf(translation)).to.have.members([
      "s InvalidReference spec.poolRef[1]",
      "s MissingField spec.models[0].name",
      "s InvalidValue spec.models[1].targetModels[0].weight",
      "s MissingField spec.models[2].targetModels[1].weight",
      "s IgnoredField spec.models[4].name",
      "early ReferenceNotFound spec.poolRef",
    ]);
    expect(brief(statusOf(translation, "early"))).to.deep.equal(["Accepted=False Pending"]);
    expect(translation.processor.pools[0].models.map(({ name }) => name)).to.deep.equal(["sound"]);
  });
});

describe("the ecosystem's own manifests", () => {
  it("translate, where the API server accepts them", function () {
    if (!existsSync(SHARED)) this.skip();
    const read = (file) => parseManifests(readFileSync(new URL(file, SHARED), "utf8")).objects;
    const admission = createAdmission();
    const files = readdirSync(SHARED, { recursive: true }).filter((file) => file.endsWith(".yaml"));
    let pools = 0;
    for (const file of files) {
      const objects = read(file).filter((object) => admission.admit(object).outcome === "admitted");
      const translation = translate(objects, { hostPickers: "unserved" });
      // Many of them refer to objects in other files.
      const ours = translation.diagnostics.filter(
        ({ object, code }) => /^(LLM|Inference)/.test(object.kind) && code !== "ReferenceNotFound",
      );
      expect(ours, file).to.deep.equal([]);
      expect(translation.processor.pools, file).to.have.length(objects.filter(({ kind }) => /Pool$/.test(kind)).length);
      pools += translation.processor.pools.length;
    }
    expect(pools).to.be.above(5);
  });
});
