import { expect } from "chai";
import { parseManifests } from "../../../lib/manifests/parse-manifests.js";
import { validate } from "../../../lib/validate/validate.js";
import { AdviceCode } from "../../../translators/sdk/codes.js";
import { indexesBy, withReplacements } from "../../../translators/sdk/list-index.js";
import { backendConfigPolicy, trafficPolicy } from "../../support/kgateway-policies.js";
import {
  backendRef,
  gateway,
  object,
  referenceGrant,
  route,
  rule,
  secret,
  staticBackend,
} from "../../support/objects.js";
import { policy, tagPlugin } from "../../support/policies.js";
import { inferenceModel, llmPolicy, v1Pool } from "../../support/pools.js";
import { seededRandom } from "../../support/seeded-random.js";

const FILES = ["base/a.yaml", "eu/a.yaml", "eu/1/a.yaml", "eu/1/b.yaml", "eu/2/a.yaml", "us/1/a.yaml", "us/2/a.yaml"];
const SERVER = { host: "192.0.2.1", port: 80 };

const parsed = (file, objects) =>
  parseManifests(objects.map((one) => JSON.stringify(one)).join("\n---\n"), { file }).objects;
const nameOf = ({ kind, metadata: { namespace, name } }) => `${kind} ${namespace}/${name}`;
const findings = (resources) =>
  resources.map(({ kind, name, diagnostics }) => [
    kind,
    name,
    diagnostics.filter(({ code }) => !(code in AdviceCode)).map((one) => one.field + one.message),
  ]);
const advisedFields = (resources) =>
  resources.flatMap(({ diagnostics }, index) =>
    diagnostics.flatMap(({ code, field }) => (code in AdviceCode ? `${index} ${field}` : [])),
  );

/** Objects that refer to each other at random. Some kinds repeat their names from file to file, and the rest do not. */
function randomFiles(random) {
  const one = (...choices) => choices[Math.floor(random() * choices.length)];
  const labels = () =>
    Object.fromEntries(["x", "y", "z"].flatMap((key) => (random() < 0.5 ? [[key, one("1", "2")]] : [])));
  const name = () => one("a", "b", "c");
  const someBackend = () => staticBackend(one("", "", "other/") + name(), SERVER);
  const someRoute = () => route(name(), []);
  const someGateway = () => gateway(name(), []);
  const selecting = (target) => {
    const { group, kind } = backendRef(target);
    return { targetSelectors: [{ group, kind, matchLabels: labels() }] };
  };
  const kinds = [
    () => gateway(name(), [{ name: one("l", "m") }], { labels: labels() }),
    () => staticBackend(one("", "other/") + name(), SERVER, { labels: labels(), appProtocol: one("grpc", undefined) }),
    () => object("v1", "Secret", name(), { stringData: { [one("Authorization", "k")]: "v" } }, { labels: labels() }),
    () => {
      const parentRefs = [{ name: name(), sectionName: one("l", "m") }];
      return route(name(), [rule("/", backendRef(someBackend()))], { parentRefs }, { labels: labels() });
    },
    () => policy("Tag", name(), [one(someGateway(), [someGateway(), "l"], someRoute())], { secret: name() }),
    () => policy("Tag", name(), [], { isBroken: random() < 0.5, ...selecting(one(someGateway(), someBackend())) }),
    () => trafficPolicy(name(), [someRoute()], { apiKeyAuth: { secretSelector: { matchLabels: labels() } } }),
    () =>
      backendConfigPolicy(name(), [], {
        http2ProtocolOptions: { maxConcurrentStreams: 9 },
        ...selecting(someBackend()),
      }),
    () => llmPolicy(someRoute(), { tokenBudgets: [{ tokens: 1, window: "1h" }] }),
    () => v1Pool(name()),
    () => inferenceModel(name(), v1Pool(name()), { modelName: name() }),
    () => {
      const from = { group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace: one("default", "third") };
      return referenceGrant(`other/${name()}`, from, { group: "gateway.kgateway.dev", kind: "Backend", name: name() });
    },
  ];
  const repeats = new Map(kinds.map((make) => [make().kind, random() < 0.5]));
  const taken = new Set();
  return FILES.map((file) => {
    const made = Array.from({ length: 12 }, () => one(...kinds)());
    const own = [...new Map(made.map((each) => [nameOf(each), each])).values()];
    const objects = own.filter((each) => repeats.get(each.kind) || !taken.has(nameOf(each)));
    for (const each of objects) taken.add(nameOf(each));
    // This name makes each file an overlay.
    return { file, objects: [...objects, object("v1", "ConfigMap", "overlay")] };
  });
}

/** One file's objects, followed by the nearest definition of every other name. Of two as near, the later counts. */
function flattened({ file, objects }, files) {
  const steps = file.split("/");
  const nearness = (other) => [...other.file.split("/"), ""].findIndex((step, index) => step !== steps[index]);
  const farthestFirst = files.toSorted((a, b) => nearness(a) - nearness(b)).flatMap((other) => other.objects);
  return [...new Map([...objects, ...farthestFirst].map((each) => [nameOf(each), each])).values()];
}

describe("validating overlays", () => {
  const options = { plugins: [tagPlugin] };

  it("finds in each what it finds when that overlay is written out in full and checked alone", () => {
    const codes = new Set();
    for (let seed = 1; seed <= 20; seed++) {
      const files = randomFiles(seededRandom(seed));
      const { resources } = validate(
        files.flatMap(({ file, objects }) => parsed(file, objects)),
        options,
      );
      for (const overlay of files) {
        const alone = validate(flattened(overlay, files), options).resources.slice(0, overlay.objects.length);
        const together = resources.filter(({ file }) => file === overlay.file);
        expect(findings(together), `seed ${seed}, ${overlay.file}`).to.eql(findings(alone));
        // Advice is left out where it depends on which overlays are deployed together, but none is made up.
        expect(advisedFields(alone), `seed ${seed}, ${overlay.file}`).to.include.members(advisedFields(together));
      }
      for (const { diagnostics } of resources) for (const { code } of diagnostics) codes.add(code);
    }
    expect([...codes]).to.include.members([
      "InvalidSecret",
      "ModelNameInUse",
      "PolicyNotApplied",
      "ReferenceNotPermitted",
    ]);
  });

  it("resolves a policy once for all the overlays that define its Gateway", () => {
    let resolved = 0;
    const plugins = [{ ...tagPlugin, resolve: () => ({ count: resolved++ }) }];
    const objects = Array.from({ length: 20 }, (_, index) => {
      const own = gateway("gateway", [{}], { labels: { overlay: `${index}` } });
      return parsed(`${index}/a.yaml`, [own, policy("Tag", `tag-${index}`, [own])]);
    });
    expect(validate(objects.flat(), { plugins }).ok).to.equal(true);
    // Once as an object to check, and once for its target.
    expect(resolved).to.equal(2 * 20);
  });

  it("checks a shared policy again in an overlay that has a Secret of its own for it", () => {
    const gateways = ["a", "b"].map((name) => gateway(name, [{}]));
    const overlay = (key) => parsed(`${key}/a.yaml`, [...gateways, secret("key", { [key]: "v" })]);
    const base = parsed("base/a.yaml", [policy("Tag", "tag", gateways, { secret: "key" })]);
    const { resources } = validate([...overlay("Authorization"), ...overlay("other"), ...base], options);
    const statuses = resources.filter(({ kind }) => kind === "Gateway").map(({ status }) => status);
    expect(statuses).to.eql(["valid", "valid", "invalid", "invalid"]);
  });

  it("attaches a policy to exactly the objects that have all the labels of its selector", () => {
    const values = [undefined, "1", "2"];
    const all = values.flatMap((z) =>
      values.flatMap((x) => values.map((y) => JSON.parse(JSON.stringify({ z, x, y })))),
    );
    const backends = all.map((labels, index) => staticBackend(`b${index}`, SERVER, { labels }));
    const { group, kind } = backendRef(backends[0]);
    const policies = all.map((matchLabels, index) =>
      policy("Tag", `${index}`, [], { isBroken: true, targetSelectors: [{ group, kind, matchLabels }] }),
    );
    const { resources } = validate([...backends, ...policies], options);
    for (const [index, labels] of all.entries()) {
      const attached = resources[index].diagnostics.map(({ message }) => Number(/"(\d+)"/.exec(message)[1]));
      const fitting = [...all.keys()].filter((at) => Object.keys(all[at]).every((key) => all[at][key] === labels[key]));
      expect(attached).to.have.members(fitting);
    }
  });
});

describe("the index of a list with replacements", () => {
  it("reads only the items that differ, and keeps the order", () => {
    const read = [];
    const byLetter = indexesBy((word: string) => (read.push(word) ? word.split("") : []));
    const words = ["ab", "bc", "cd", "de"];
    expect(byLetter(words).items("c")).to.eql(["bc", "cd"]);
    read.length = 0;
    const copy = withReplacements(withReplacements(words, new Map([[2, "xe"]])), new Map([[0, "ce"]]));
    expect(["a", "c", "d", "e"].map((letter) => byLetter(copy).items(letter).join())).to.eql([
      "",
      "ce,bc",
      "de",
      "ce,xe,de",
    ]);
    expect(["a", "c", "d", "e"].map((letter) => byLetter(copy).count(letter))).to.eql([0, 2, 1, 3]);
    expect(read).to.have.members(["ab", "ce", "cd", "xe"]);
  });
});
