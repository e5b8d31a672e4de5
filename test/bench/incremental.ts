import { createTranslator, translate } from "envoy-backends";
import { createSnapshotter, RESOURCE_TYPES } from "../../lib/xds/snapshot.js";
import { aiBackend, member, secretRef, tokenSecret } from "../support/ai-backends.js";
import { routeTo, staticBackend } from "../support/objects.js";
import { podsOf, v1Pool } from "../support/pools.js";
import { median } from "./median.js";
import { timeRow } from "./time-process.js";
import { routedBackends } from "./workload.js";

const pool = v1Pool("pool");
const podAt = (name, last) => podsOf(pool, [{ name, host: `10.0.1.${last}` }])[0];

/** For each kind, a version of the one object that changes. */
const CHANGES = {
  Backend: (version) => staticBackend("changing", { host: "192.0.2.1", port: 1000 + version }),
  Secret: (version) => tokenSecret("changing", `key-${version}`),
  Pod: (version) => podAt("changing", 100 + version),
};

function timed(work) {
  const start = performance.now();
  const result = work();
  return { result, ms: performance.now() - start };
}

export async function run() {
  const changing = Object.fromEntries(Object.entries(CHANGES).map(([kind, make]) => [kind, make(0)]));
  const keyed = aiBackend("keyed", member({}, { authToken: secretRef("changing") }));
  const pods = Array.from({ length: 99 }, (_, index) => podAt(`pod-${index}`, index));
  const fixed = [
    ...routedBackends(10_000),
    keyed,
    pool,
    ...pods,
    ...[keyed, pool, changing.Backend].map((one) => routeTo(one)),
  ];
  const objects = () => [...fixed, ...Object.values(changing)];
  const options = { pickerImage: "picker" };

  const full = median(Array.from({ length: 5 }, () => timed(() => translate(objects(), options)).ms));
  const translator = createTranslator(options);
  const snapshotOf = createSnapshotter();
  let snapshot = snapshotOf(translator.translate(objects()));

  return Object.entries(CHANGES).map(([kind, make]) => {
    let resent = 0;
    const times = Array.from({ length: 31 }, (_, index) => {
      changing[kind] = make(index + 1);
      const input = objects();
      const { result, ms } = timed(() => translator.translate(input));
      if (result.diagnostics.length > 0) throw new Error(JSON.stringify(result.diagnostics[0]));
      const before = snapshot;
      snapshot = snapshotOf(result);
      const isNew = (type) => (resource) => before[type].get(resource.name)?.version !== resource.version;
      resent = Math.max(
        resent,
        RESOURCE_TYPES.flatMap((type) => [...snapshot[type].values()].filter(isNew(type))).length,
      );
      return ms;
    });
    return timeRow(
      `one ${kind} changes; resources sent to Envoy: ${resent}`,
      median(times),
      "a full translation",
      full,
      0.02,
    );
  });
}
