import { once } from "node:events";
import { Agent, createServer } from "node:https";
import { connect } from "node:tls";
import { expect } from "chai";
import { serialize } from "../../lib/index.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { createAuthority, tlsSecret } from "../support/certificates.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { freePort, listen, send } from "../support/http.js";
import { backendConfigPolicy, trafficPolicy } from "../support/kgateway-policies.js";
import {
  backendRef,
  gateway as gatewayObject,
  object,
  route,
  rule,
  service,
  staticBackend,
  tlsPolicy,
} from "../support/objects.js";

const withTls = (tls, ...args) => {
  const plain = gatewayObject(...args);
  return { ...plain, spec: { ...plain.spec, tls } };
};
const bundle = (name, { cert }) => object("v1", "ConfigMap", name, { data: { "ca.crt": cert } });
const caRefs = (name) => [{ group: "", kind: "ConfigMap", name }];
const on = (...names) => ({ parentRefs: names.map((name) => ({ name })) });

describe("client certificates through Envoy", () => {
  let gateway, authority, partners, staff, partner, own, shared;
  before(async () => {
    [authority, partners] = [createAuthority(), createAuthority("Partners")];
    [staff, partner, own] = [authority.issue("staff"), partners.issue("partner"), authority.issue("*.example.com")];
    shared = [tlsSecret("own", own), bundle("staff", authority), bundle("partners", partners)];
    gateway = await startGateway([]);
  });
  after(() => gateway?.stop());

  describe("on listeners", () => {
    let echo, usual, partnersOnly, lenient, broken;
    const https = (port, hostname) => ({
      port,
      hostname,
      protocol: "HTTPS",
      tls: { certificateRefs: [{ name: "own" }] },
    });
    const check = (name, mode) => ({ validation: { caCertificateRefs: caRefs(name), mode } });

    function objects(usualCheck) {
      const perPort = [
        { port: partnersOnly, tls: check("partners") },
        { port: lenient, tls: check("staff", "AllowInsecureFallback") },
        { port: broken, tls: check("absent") },
      ];
      const listeners = [usual, partnersOnly, lenient, broken].map((port) => https(port, "closed.example.com"));
      return [
        ...shared,
        withTls({ frontend: { default: usualCheck, perPort } }, "closed", listeners),
        gatewayObject("open", [https(usual)]),
        staticBackend("echo", echo),
        route("closed", [rule("/closed", backendRef("echo"))], on("closed")),
        route("open", [rule("/open", backendRef("echo"))], on("open")),
      ];
    }
    const get = (port, more = {}) => {
      const usualOptions = {
        path: "/closed",
        servername: "closed.example.com",
        headers: { host: "closed.example.com" },
      };
      return send({ tls: true, port, ca: authority.cert, ...usualOptions, ...more }).then(
        ({ status }) => status,
        () => "refused",
      );
    };
    const forEachClient = (port, more) =>
      Promise.all([staff, partner, {}].map((pair) => get(port, { ...pair, ...more })));

    before(async () => {
      echo = await startEchoServer();
      [usual, partnersOnly, lenient, broken] = [await freePort(), await freePort(), await freePort(), await freePort()];
      await gateway.update(objects(check("staff")));
    });
    after(() => echo?.close());

    it("lets in only the clients of each port's CA", async () => {
      for (const maxVersion of ["TLSv1.2", "TLSv1.3"]) {
        expect(await forEachClient(usual, { maxVersion })).to.eql([200, "refused", "refused"]);
        expect(await forEachClient(partnersOnly, { maxVersion })).to.eql(["refused", 200, "refused"]);
      }
    });

    it("lets in every client under AllowInsecureFallback, and none where there is no usable CA", async () => {
      expect(await forEachClient(lenient)).to.eql([200, 200, 200]);
      expect(gateway.translation.listeners.map(({ name }) => name)).not.to.include(`listener_${broken}`);
    });

    it("has no way round by the name of a listener that checks nothing, or by no name", async () => {
      for (const servername of ["open.example.com", ""]) {
        const unchecked = { servername, checkServerIdentity: () => undefined };
        expect(await get(usual, unchecked)).to.equal(421);
        expect(await get(usual, { ...unchecked, headers: { host: "open.example.com" } })).to.equal(404);
      }
    });

    it("resumes no session, neither its own nor another listener's", async () => {
      async function sessionOf(servername, pair) {
        const socket = connect({
          host: "127.0.0.1",
          port: usual,
          servername,
          ca: authority.cert,
          maxVersion: "TLSv1.2",
          ...pair,
        });
        await once(socket, "secureConnect");
        const session = socket.getSession();
        socket.end();
        return session;
      }
      for (const session of [await sessionOf("open.example.com"), await sessionOf("closed.example.com", staff)]) {
        expect(await get(usual, { session, maxVersion: "TLSv1.2" })).to.equal("refused");
      }
    });

    it("stops serving a connection from before the check", async () => {
      const agent = new Agent({ keepAlive: true, maxSockets: 1 });
      await gateway.update(objects({}));
      await eventually(async () => (await get(usual, { agent })) === 200);
      await gateway.update(objects(check("staff")));
      expect(await get(usual, { agent })).to.equal(404);
      agent.destroy();
    });
  });

  describe("for backends", () => {
    let server, port, pairs;
    const clients = [];
    const presenting = (name) =>
      withTls({ backend: { clientCertificateRef: { name } } }, name, [{ port, hostname: `${name}.test` }]);
    const get = async (name, path, body) => (await send({ port, path, body, headers: { host: `${name}.test` } })).text;

    function objects(red) {
      const [web, ...slices] = service("web", [server]);
      const targets = [web, staticBackend("static", server), aiBackend("ai", member({ ...server, token: "key" }))];
      const validation = { hostname: "web.example.com", caCertificateRefs: caRefs("staff") };
      const hasOwn = staticBackend("has-own", server);
      const mirror = { type: "RequestMirror", requestMirror: { backendRef: backendRef("static") } };
      const rules = [...targets, hasOwn].map((target) =>
        rule(`/${target.metadata.name}`, backendRef(target, { port: 80 })),
      );
      return [
        ...shared,
        ...targets,
        ...slices,
        ...targets.map((target) => tlsPolicy(target.metadata.name, target, validation)),
        hasOwn,
        tlsSecret("staff", staff),
        backendConfigPolicy("has-own", [hasOwn], { tls: { secretRef: { name: "staff" } } }),
        tlsSecret("red", red),
        tlsSecret("blue", pairs.blue),
        ...["red", "blue", "faulty"].map(presenting),
        gatewayObject("plain", [{ port, hostname: "plain.test" }]),
        route(
          "all",
          [...rules, { ...rule("/mirrored", backendRef(hasOwn)), filters: [mirror] }],
          on("red", "blue", "faulty", "plain"),
        ),
      ];
    }

    before(async () => {
      const options = { ...own, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
      server = await listen(
        createServer(options, ({ socket }, response) => {
          clients.push(socket.getPeerCertificate().subjectaltname?.replace("DNS:", "") ?? "nobody");
          response.end(clients.at(-1));
        }),
      );
      port = await freePort();
      pairs = Object.fromEntries(["red", "blue", "renewed"].map((name) => [name, authority.issue(name)]));
      await gateway.update(objects(pairs.red));
    });
    after(() => server?.close());

    it("presents each Gateway's own, on one port and one route, and none for a Gateway without", async () => {
      const gateways = ["red", "plain", "blue", "faulty", "red", "plain"];
      for (const [path, body] of [["/web"], ["/static"], ["/ai/v1/chat/completions", { model: "m", messages: [] }]]) {
        const seen = [];
        for (const name of gateways) seen.push(await get(name, path, body));
        expect(seen, path).to.eql(["red", "nobody", "blue", "nobody", "red", "nobody"]);
      }
    });

    it("prefers a BackendConfigPolicy's, and presents the Gateway's to a mirror", async () => {
      clients.length = 0;
      expect(await get("red", "/mirrored")).to.equal("staff");
      await eventually(() => expect(clients).to.have.members(["staff", "red"]));
    });

    it("keeps the key out of default output", () => {
      expect(serialize(gateway.translation)).not.to.include("PRIVATE KEY");
      expect(serialize(gateway.translation, { showSecrets: true })).to.include(pairs.red.key.split("\n")[1]);
    });

    it("presents a renewed one, and leaves the routes alone", async () => {
      const { routes } = gateway.translation;
      await gateway.update(objects(pairs.renewed));
      await eventually(async () => (await get("red", "/web")) === "renewed");
      expect(gateway.translation.routes).to.eql(routes);
    });
  });

  describe("of two Gateways with a Service each, on the same ports and hostname", () => {
    const TENANTS = ["staff", "partners"];
    const host = "shop.example.com";
    let apart, server, pairs, bound;

    function objectsOf(name) {
      const tls = {
        frontend: { default: {}, perPort: [{ port: 443, tls: { validation: { caCertificateRefs: caRefs(name) } } }] },
        backend: { clientCertificateRef: { name } },
      };
      const listener = { hostname: host, protocol: "HTTPS", tls: { certificateRefs: [{ name: `${name}-site` }] } };
      const edge = withTls(tls, name, [
        { ...listener, port: 443 },
        { ...listener, port: 8443 },
      ]);
      const headerModifiers = { response: { set: [{ name: "x-tenant", value: name }] } };
      return [
        edge,
        tlsSecret(name, pairs[name]),
        tlsSecret(`${name}-site`, signerOf(name).issue(host)),
        trafficPolicy(name, [edge], { headerModifiers }),
      ];
    }
    const signerOf = (name) => (name === "staff" ? authority : partners);
    /** Trusts only the CA of that Gateway's own certificate. */
    const get = (name, port, more) =>
      send({
        tls: true,
        port: bound[name][port],
        ca: signerOf(name).cert,
        servername: host,
        headers: { host },
        ...more,
      });

    before(async () => {
      pairs = { staff, partners: partner };
      server = await listen(
        createServer({ ...own, requestCert: true, rejectUnauthorized: false }, ({ socket }, response) =>
          response.end(socket.getPeerCertificate().subjectaltname),
        ),
      );
      const web = staticBackend("web", server);
      const redirect = { type: "RequestRedirect", requestRedirect: { hostname: "moved.test" } };
      const objects = [
        ...shared,
        ...TENANTS.flatMap(objectsOf),
        web,
        tlsPolicy("web", web, { hostname: "web.example.com", caCertificateRefs: caRefs("staff") }),
        route("both", [rule("/", backendRef(web)), { ...rule("/old"), filters: [redirect] }], on(...TENANTS)),
      ];
      const servicePerGateway = { namespace: "home", selector: { app: "envoy" } };
      apart = await startGateway(objects, { translate: { servicePerGateway } });
      const data = {};
      bound = { staff: {}, partners: {} };
      for (const { namespace, service, port } of apart.translation.boundPorts.claims) {
        const name = TENANTS.find((each) => service.includes(each));
        if (!name) continue;
        bound[name][port] = await freePort();
        data[bound[name][port]] = `${namespace} ${service} ${port}`;
      }
      await apart.update([...objects, object("v1", "ConfigMap", "home/envoy-backends-ports", { data })]);
    });
    after(() => Promise.all([apart?.stop(), server?.close()]));

    it("checks clients by each Gateway's own CA, on the listener's port that perPort names", async () => {
      const statusAt = (...args) =>
        get(...args).then(
          ({ status }) => status,
          () => "refused",
        );
      const forEachClient = (name, port) => Promise.all([staff, partner, {}].map((pair) => statusAt(name, port, pair)));
      expect(await forEachClient("staff", 443)).to.eql([200, "refused", "refused"]);
      expect(await forEachClient("partners", 443)).to.eql(["refused", 200, "refused"]);
      expect(await forEachClient("staff", 8443)).to.eql([200, 200, 200]);
    });

    it("applies each Gateway's own policy, and presents its own certificate to a backend that they share", async () => {
      const replies = await Promise.all(TENANTS.map((name) => get(name, 8443)));
      expect(replies.map(({ headers, text }) => [headers["x-tenant"], text])).to.eql([
        ["staff", "DNS:staff"],
        ["partners", "DNS:partner"],
      ]);
    });

    it("redirects to the listener's port", async () => {
      const replies = await Promise.all([443, 8443].map((port) => get("staff", port, { ...staff, path: "/old" })));
      expect(replies.map(({ headers }) => headers.location)).to.eql([
        "https://moved.test/old",
        "https://moved.test:8443/old",
      ]);
    });
  });
});
