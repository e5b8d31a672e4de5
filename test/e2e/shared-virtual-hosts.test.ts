// Two Gateways in one Envoy have the same random routes. One also has ballast, which makes its hostnames share virtual hosts.
import { expect } from "chai";
import * as envoy from "../../lib/envoy.js";
import { translate } from "../../lib/index.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { freePort } from "../support/http.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { modelRoute, pathRoute } from "../support/model-routes.js";
import { gateway as gatewayObject, secret, staticBackend } from "../support/objects.js";
import { policy, tagPlugin } from "../support/policies.js";
import { seededRandom } from "../support/seeded-random.js";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const HOSTNAMES = ["a.test", "*.test", "*.a.test", "x.a.test", "y.a.test", "*.x.a.test", "z.x.a.test", "b.test"];
HOSTNAMES.push("*.b.test", "x.b.test", "y.b.test", "c.test", "d.test", "e.example", "f.example", "*.example");
const PATHS = ["/", "/p", "/p/q", "/v1", "/v1/models", "/llm"];
const MODELS = ["m1", "m2", "m3"];
const KEY = "key-of-ada";

/** A policy that sends a request to the host in its header `x-to`, and has Envoy match it again. */
const script = `function envoy_on_request(handle)
  local host = handle:headers():get("x-to")
  if host then handle:headers():replace(":authority", host) handle:clearRouteCache() end
end`;
const lua = envoy.httpFilter("lua", envoy.LuaSchema, {
  defaultSourceCode: { specifier: { case: "inlineString", value: script } },
});
const reroutePlugin = {
  ...tagPlugin,
  kind: "Reroute",
  filters: () => [{ stage: "Accepted", filter: envoy.filterSlot("reroute") }],
  applyToRoute: () => ({ filterConfig: { reroute: envoy.runInSlot(lua) } }),
};

/** One large route that 40 hostnames would repeat, in a domain of its own under each listener. */
function ballast(web) {
  const parentRefs = [{ name: "shared" }];
  const headers = [{ name: "x", type: "RegularExpression", value: "(?:abcdefgh){1000}" }];
  return ["ballast.test", "ballast.b.test"].flatMap((domain) => [
    modelRoute(domain, web, { model: null, match: { headers }, hostnames: [`*.${domain}`], parentRefs }),
    ...times(40, (at) => pathRoute(`${at}.${domain}`, web, "/a", { hostnames: [`${at}.${domain}`], parentRefs })),
  ]);
}

function randomCase(seed, web, gateways) {
  const random = seededRandom(seed);
  const one = (...choices) => choices[Math.floor(random() * choices.length)];
  const parentRefs = gateways.map(({ metadata: { name } }) => ({ name }));
  const routes = times(30, (index) => {
    const hostnames = [...new Set(times(one(0, 0, 1, 1, 1, 1, 2, 3), () => one(...HOSTNAMES)))];
    const match = { path: { type: one("PathPrefix", "PathPrefix", "Exact"), value: one(...PATHS) } };
    const model = random() < 0.25 ? one(...MODELS) : null;
    return modelRoute(`r${index}`, web, { model, match, hostnames, parentRefs });
  });
  const policies = [
    ...times(4, (at) => trafficPolicy(`key${at}`, [one(...routes)], { apiKeyAuth: { secretRef: { name: "keys" } } })),
    ...times(4, (at) => policy("Tag", `tag${at}`, [one(...routes)], { headers: { "x-tag": `${at}` } })),
    policy("Tag", "gateway", one(gateways, []), { headers: { "x-tag": "gateway" } }),
    policy("Reroute", "all", gateways),
  ];
  const host = () => {
    const name = one(...HOSTNAMES, "other").replace("*", one("w", "v.w", "w", "v:w", "[::1]"));
    return one(name, name, name.toUpperCase()) + one("", "", ":80", ":", ":x", ":w.a.test", ":1:2");
  };
  const requests = times(45, () => ({
    path: one(...PATHS, "/p/q/r", "/v1/chat", "/llm/models"),
    body: one(undefined, undefined, { model: one(...MODELS, "other") }, '{"model"'),
    headers: { host: host(), ...one({}, { "api-key": KEY }), ...one({}, {}, {}, { "x-to": host() }) },
  }));
  const lists = HOSTNAMES.map((name) => ({
    path: one("/v1/models", "/v1/models", "/llm/models", "/p/models"),
    headers: { host: name.replace("*", "w") },
  }));
  return { objects: [...routes, ...policies], requests: [...requests, ...lists] };
}

describe("hostnames that share a virtual host", () => {
  it("answer every request as they do with a virtual host each", async () => {
    const echo = await startEchoServer();
    const gateway = await startGateway([], { translate: { plugins: [tagPlugin, reroutePlugin] } });
    const ports = [await freePort(), await freePort()];
    const gateways = ["apart", "shared"].map((name, at) =>
      gatewayObject(name, [{ port: ports[at] }, { port: ports[at], hostname: "*.b.test" }]),
    );
    const web = staticBackend("web", echo);
    const fixed = [...gateways, web, secret("keys", { ada: KEY }), ...ballast(web)];
    async function outcome(request, port) {
      const { status, headers, text, json } = await gateway.send({ ...request, port });
      const route = headers["x-route"];
      return { status, route, answer: status === 200 && route ? json().headers["x-tag"] : text };
    }
    const sharing = (port) =>
      gateway.translation.routes
        .find(({ name }) => name.includes(`${port}`))
        .virtualHosts.filter(({ domains }) => domains.filter((domain) => HOSTNAMES.includes(domain)).length > 1);

    const statuses = new Set();
    try {
      for (let seed = 1; seed <= 8; seed++) {
        const { objects, requests } = randomCase(seed, web, gateways);
        await gateway.update([...fixed, ...objects]);
        // Two policies may draw the same route, and the second then has no effect.
        expect(gateway.translation.diagnostics.filter(({ message }) => !/takes precedence/.test(message))).to.eql([]);
        expect(ports.map((port) => sharing(port).length > 0)).to.eql([false, true]);
        for (const request of requests) {
          const [apart, shared] = await Promise.all(ports.map((port) => outcome(request, port)));
          expect(shared, `seed ${seed}: ${JSON.stringify(request)}`).to.eql(apart);
          statuses.add(apart.status);
        }
      }
    } finally {
      await Promise.all([gateway.stop(), echo.close()]);
    }
    expect([...statuses]).to.include.members([200, 400, 401, 403, 404]);
  });

  describe("in number", () => {
    const web = staticBackend("web", { host: "192.0.2.1", port: 80 });
    const wide = times(50, (at) => pathRoute(`wide${at}`, web, `/wide/${at}`));
    const lengthsOf = (own) =>
      translate([gatewayObject("gateway", [{}]), web, ...wide, ...own]).routes[0].virtualHosts.map(
        ({ routes }) => routes.length,
      );
    const sum = (numbers) => numbers.reduce((total, number) => total + number);

    it("at most double the routes, and keep each list short, however the wildcards nest", () => {
      const own = times(300, (at) =>
        pathRoute(`own${at}`, web, "/a", { hostnames: [`${at % 2 ? "*" : "www"}.t${at >> 1}.test`] }),
      );
      const lengths = lengthsOf(own);
      expect(sum(lengths)).to.be.at.most(2 * (own.length + wide.length));
      expect(Math.max(...lengths)).to.be.at.most(3 * wide.length);
    });

    it("repeat nothing behind a route that takes every request", () => {
      const own = times(300, (at) => pathRoute(`own${at}`, web, "/", { hostnames: [`t${at}.test`] }));
      expect(lengthsOf(own)).to.eql([wide.length, ...own.map(() => 1)]);
    });
  });
});
