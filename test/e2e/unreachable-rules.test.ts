// Random routes on random listeners. Each match is a rule of its own, whose replies carry its name.
import { expect } from "chai";
import { validate } from "../../lib/index.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { MODEL_HEADER } from "../support/model-routes.js";
import { backendRef, gateway as gatewayObject, route, staticBackend } from "../support/objects.js";
import { seededRandom } from "../support/seeded-random.js";

const SEEDS = 12;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const expression = (value) => ({ type: "RegularExpression", value });

/** Each part of a match, with values of a request that fit it. */
const HOSTS = { "a.test": ["a.test"], "b.test": ["b.test"], "*.test": ["a.test", "b.test", "c.test"] };
const ALL_HOSTS = [...HOSTS["*.test"], "other"];
const PATHS = [
  [{ value: "/" }, ["/", "/p", "/z"]],
  [{ value: "/p" }, ["/p", "/p/z"]],
  [{ value: "/p/" }, ["/p", "/p/z"]],
  [{ value: "/p/q" }, ["/p/q", "/p/q/z"]],
  [{ value: "/pq" }, ["/pq"]],
  [{ type: "Exact", value: "/p" }, ["/p"]],
  [expression("/p/.*"), ["/p/", "/p/q"]],
  [expression("/p(/.*)?"), ["/p", "/p/q"]],
  [expression("/p.*"), ["/p", "/pq", "/p/q"]],
];
const CONDITIONS = [
  ...times(4, () => [{}, [{}]]),
  [{ method: "PUT" }, [{ method: "PUT" }]],
  [{ queryParams: [{ name: "q", value: "1" }] }, [{ query: "?q=1" }]],
  [{ headers: [{ name: "X-A", value: "1" }] }, [{ headers: { "x-a": "1" } }]],
  [{ headers: [{ name: "x-a", ...expression("\\d") }] }, [{ headers: { "x-a": "1" } }, { headers: { "x-a": "2" } }]],
  [{ headers: [{ name: MODEL_HEADER, value: "m1" }] }, [{ body: { model: "m1" } }]],
  [{ headers: [{ name: MODEL_HEADER, ...expression("m.") }] }, [{ body: { model: "m1" } }, { body: { model: "m2" } }]],
];

function randomCase(seed, web, ports) {
  const random = seededRandom(seed);
  const one = (...choices) => choices[Math.floor(random() * choices.length)];
  const listeners = [
    { port: ports[0], hostname: one(undefined, "*.test") },
    { port: ports[0], hostname: "a.test" },
    { port: ports[1], hostname: one(undefined, "b.test") },
  ];
  const requestsFor = new Map();
  const routes = times(10, (index) => {
    const hostnames = [...new Set(times(one(0, 1, 1, 2), () => one(...Object.keys(HOSTS))))];
    const hosts = hostnames.length > 0 ? new Set(hostnames.flatMap((name) => HOSTS[name])) : ALL_HOSTS;
    const rules = times(one(1, 2, 3), (at) => {
      const value = `r${index} spec.rules[${at}]`;
      const [[path, paths], [condition, extras]] = [one(...PATHS), one(...CONDITIONS)];
      const requests = [...hosts].flatMap((host) =>
        paths.flatMap((path) =>
          extras.map(({ query = "", headers, ...rest }) => ({
            path: path + query,
            headers: { host, ...headers },
            ...rest,
          })),
        ),
      );
      requestsFor.set(
        value,
        ports.flatMap((port) => requests.map((request) => ({ ...request, port }))),
      );
      const mark = { type: "ResponseHeaderModifier", responseHeaderModifier: { set: [{ name: "x-rule", value }] } };
      return { matches: [{ path, ...condition }], filters: [mark], backendRefs: [backendRef(web)] };
    });
    const parentRefs = [{ name: "random", sectionName: one(undefined, undefined, "l0", "l1", "l2") }];
    const creationTimestamp = one(undefined, "2025-01-01T00:00:00Z", "2025-02-01T00:00:00Z");
    return route(`r${index}`, rules, { hostnames, parentRefs }, { creationTimestamp });
  });
  return { objects: JSON.parse(JSON.stringify([gatewayObject("random", listeners), web, ...routes])), requestsFor };
}

describe("a rule that validate calls unreachable", () => {
  it("is never chosen by Envoy, even for the requests that fit it most closely", async () => {
    const echo = await startEchoServer();
    const gateway = await startGateway([]);
    const ports = [await freePort(), await freePort()];
    const [reasons, statuses] = [[], []];
    try {
      for (let seed = 1; seed <= SEEDS; seed++) {
        const { objects, requestsFor } = randomCase(seed, staticBackend("web", echo), ports);
        const claims = validate(objects).resources.flatMap(({ name, diagnostics }) =>
          diagnostics
            .filter(({ message }) => message.startsWith("no request reaches"))
            .map(({ field, message }) => ({ rule: `${name} ${field}`, message })),
        );
        await gateway.update(objects);
        for (const { rule, message } of claims) {
          const replies = await Promise.all(requestsFor.get(rule).map(gateway.send));
          const chosen = replies.map(({ headers }) => headers["x-rule"]);
          expect(chosen, `seed ${seed}: ${message}`).to.not.include(rule);
          reasons.push(message);
          statuses.push(...replies.map(({ status }) => status));
        }
      }
    } finally {
      await Promise.all([gateway.stop(), echo.close()]);
    }
    expect([...new Set(statuses)]).to.have.members([200, 404]);
    for (const reason of ["comes first", "ranks above a prefix", "more specific listener", "serves no other"]) {
      expect(reasons.join(), "the reasons that were tried").to.contain(reason);
    }
  });
});
