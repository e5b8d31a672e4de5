import { expect } from "chai";
import { startExplainTrial } from "../support/explain-trial.js";
import { route } from "../support/objects.js";

/** One large route that 40 hostnames would repeat. It makes the hostnames of a listener share virtual hosts. */
function ballast() {
  const on = (hostname) => ({ parentRefs: [{ name: "edge" }], hostnames: [hostname] });
  const headers = [{ name: "x", type: "RegularExpression", value: "(?:abcdefgh){1000}" }];
  return [
    route("ballast", [{ matches: [{ headers }] }], on("*.ballast.test")),
    ...Array.from({ length: 40 }, (_, at) =>
      route(`ballast${at}`, [{ matches: [{ path: { value: "/a" } }] }], on(`${at}.ballast.test`)),
    ),
  ];
}

const BACKENDS = ["one", "two", "three", "web", "failover", "own-key", "pool"];
const ANSWERS = [200, 301, 302, 308, 400, 401, 404, 405, 413, 415, 418, 421, 500, 503, "no connection"].map(String);

const TRIALS = [
  { title: "by default", seeds: [100, 200], outcomes: [...BACKENDS, ...ANSWERS] },
  {
    title: "with slashes kept, untrusted authors, and a TLS listener for every host",
    seeds: [200, 240],
    setup: {
      options: { keepSlashes: true, untrustedBackends: true, allowCidrs: ["127.0.0.1/32"] },
      tlsHostnames: [undefined, "*.a.test", "b.test"],
    },
  },
  { title: "where hostnames share virtual hosts", seeds: [300, 310], setup: { extra: ballast() } },
];

describe("explain beside real Envoy, at length", () => {
  for (const { title, seeds, setup, outcomes = ["one", "404", "500"] } of TRIALS) {
    it(`names the backend or the status of every request, ${title}`, async () => {
      const trial = await startExplainTrial(setup);
      try {
        for (let seed = seeds[0]; seed < seeds[1]; seed++) await trial.run(seed, 40);
      } finally {
        await trial.stop();
      }
      expect(trial.seen).to.include.keys(outcomes);
    }).timeout(900_000);
  }
});
