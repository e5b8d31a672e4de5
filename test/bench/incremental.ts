import { createTranslator, translate } from "envoy-backends";
import { createSnapshotter, RESOURCE_TYPES } from "../../lib/xds/snapshot.js";
import { aiBackend, llmPolicy, member, secretRef, tokenSecret } from "../support/ai-backends.js";
import { backendConfigPolicy, trafficPolicy } from "../support/kgateway-policies.js";
import { backendRef, route, rule, staticBackend } from "../support/objects.js";
import { podsOf, v1Pool } from "../support/pools.js";
import { median } from "./median.js";
import { timeRow } from "./time-process.js";
import { policiesFor, routedBackends } from "./workload.js";

const pool = v1Pool("pool");
const podAt = (name, last) => podsOf(pool, [{ name, host: `10.0.1.${last}` }])[0];

const [plain, keyed] = [
  staticBackend("plain", { host: "192.0.2.1", port: 80 }),
  aiBackend("keyed", member({}, { authToken: secretRef("changing") })),
];

/** For each change, a version of the one object that changes. */
const CHANGES = {
  "one Backend changes": (version) => staticBackend("changing", { host: "192.0.2.1", port: 1000 + version }),
  "one Secret changes": (version) => tokenSecret("changing", `key-${version}`),
  "one Pod changes": (version) => podAt("changing", 100 + version),
  "one HTTPRoute changes": (version) =>
    route("moving", [rule(`/${version}`, backendRef(plain))], { hostnames: ["moving.example.com"] }),
  "one TrafficPolicy changes": (version) =>
    trafficPolicy("changing", [ownRoute(plain)], { timeouts: { request: `${version + 1}s` } }),
  "one TrafficPolicy moves to another route": (version) =>
    trafficPolicy("moving", [route(`route-${version * 10 + 5}`, [])], { autoHostRewrite: true }),
  "one BackendConfigPolicy changes": (version) =>
    backendConfigPolicy("changing", [plain], { connectTimeout: `${version + 1}s` }),
  "one LLMPolicy changes": (version) =>
    llmPolicy(ownRoute(keyed), { tokenBudgets: [{ tokens: 1000 + version, window: "1h", per: "Target" }] }),
};

function ownRoute(target) {
  const { name } = target.metadata;
  return route(name, [rule("/", backendRef(target))], { hostnames: [`${name}.example.com`] });
}

function timed(work) {
  const start = performance.now();
  const result = work();
  return { result, ms: performance.now() - start };
}

export async function run() {
  const changing = Object.fromEntries(Object.entries(CHANGES).map(([change, make]) => [change, make(0)]));
  const pods = Array.from({ length: 99 }, (_, index) => podAt(`pod-${index}`, index));
  const many = routedBackends(10_000);
  const routes = [plain, keyed, pool, changing["one Backend changes"]].map(ownRoute);
  const fixed = [...many, ...policiesFor(many), plain, keyed, pool, ...pods, ...routes];
  const objects = () => [...fixed, ...Object.values(changing)];
  const options = { pickerImage: "picker" };

  const translator = createTranslator(options);
  const snapshotOf = createSnapshotter();
  let snapshot = snapshotOf(translator.translate(objects()));

  // The changes and the full translations take turns, so that a busy machine slows all. Encoding takes long, so only
  // the first round counts what is sent.
  const changes = Object.entries(CHANGES).map(([change, make]) => ({ change, make, times: [], sent: 0 }));
  const fullTimes = [];
  for (let version = 1; version <= 31; version++) {
    if (version % 10 === 5) fullTimes.push(timed(() => translate(objects(), options)).ms);
    for (const one of changes) {
      changing[one.change] = one.make(version);
      const input = objects();
      const { result, ms } = timed(() => translator.translate(input));
      if (result.diagnostics.length > 0) throw new Error(JSON.stringify(result.diagnostics[0]));
      one.times.push(ms);
      if (version > 1) continue;
      const before = snapshot;
      snapshot = snapshotOf(result);
      const isNew = (type) => (resource) => before[type].get(resource.name)?.version !== resource.version;
      one.sent = RESOURCE_TYPES.flatMap((type) => [...snapshot[type].values()].filter(isNew(type))).length;
    }
  }
  return changes.map(({ change, times, sent }) =>
    timeRow(`${change}; resources sent to Envoy: ${sent}`, median(times), "a full translation", median(fullTimes)),
  );
}
