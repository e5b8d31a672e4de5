import { expect } from "chai";
import { createAuthority } from "../support/certificates.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { backend, backendRef, route, routeTo, staticBackend } from "../support/objects.js";

describe("the forward proxy through Envoy", () => {
  const authority = createAuthority();
  const proxy = (name, enableTls) => backend(name, { type: "DynamicForwardProxy", dynamicForwardProxy: { enableTls } });
  const proxies = [proxy("plain", false), proxy("tls", true)];
  const objects = [...proxies, ...proxies.map((one) => routeTo(one))];
  const translate = { caFile: authority.file, dnsLookupFamily: "V4_ONLY" };
  let plain;
  let neighbour;
  let secure;
  let misnamed;
  let gateway;
  const via = (path, host, { port }) => gateway.send({ path, headers: { host: `${host}:${port}` } });

  before(async () => {
    plain = await startEchoServer({ name: "plain" });
    neighbour = await startEchoServer({ name: "neighbour", host: "127.0.0.2" }).catch(() => undefined);
    secure = await startEchoServer({ tls: authority.issue("localhost") });
    misnamed = await startEchoServer({ tls: authority.issue("example.com") });
  });
  after(() => Promise.all([plain, neighbour, secure, misnamed].map((server) => server?.close())));

  describe("by default", () => {
    before(async () => {
      gateway = await startGateway(objects, { translate });
    });
    after(() => gateway?.stop());

    for (const host of ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"]) {
      it(`refuses loopback written as ${host}`, async () => {
        expect((await via("/plain", host, plain)).status).to.equal(503);
        expect(plain.requests).to.be.empty;
      });
    }

    it("leaves a Static Backend on the same listener alone", async () => {
      const web = staticBackend("web", secure, { annotations: { "envoy-backends/tls-ports": String(secure.port) } });
      web.spec.static.hosts[0].host = "localhost";
      await gateway.update([...objects, web, routeTo(web)]);
      expect((await gateway.send({ path: "/web" })).status).to.equal(200);
    });
  });

  describe("with a CIDR allowed", () => {
    before(async () => {
      gateway = await startGateway(objects, { translate: { ...translate, allowCidrs: ["127.0.0.1/32"] } });
    });
    after(() => gateway?.stop());

    it("goes to the host that the request names", async () => {
      expect((await via("/plain", "127.0.0.1", plain)).json().name).to.equal("plain");
      expect((await via("/plain", "localhost", plain)).json().name).to.equal("plain");
    });

    it("takes a request in a proxy's absolute form", async () => {
      const response = await gateway.send({ path: `http://localhost:${plain.port}/plain/x` });
      expect(response.json()).to.include({ name: "plain", url: "/plain/x" });
    });

    it("still refuses the rest of loopback", async function () {
      if (!neighbour) this.skip();
      expect((await via("/plain", neighbour.host, neighbour)).status).to.equal(503);
      expect(neighbour.requests).to.be.empty;
    });

    it("verifies the name under TLS", async () => {
      expect((await via("/tls", "localhost", secure)).json().servername).to.equal("localhost");
      expect((await via("/tls", "localhost", misnamed)).status).to.equal(503);
      expect(misnamed.requests).to.be.empty;
    });

    it("takes its share of a weighted rule", async () => {
      const other = await startEchoServer({ name: "static" });
      const backendRefs = [backendRef("plain"), backendRef("web")];
      await gateway.update([...proxies, staticBackend("web", other), route("split", [{ backendRefs }])]);
      const responses = await Promise.all(Array.from({ length: 40 }, () => via("/", "localhost", plain)));
      await other.close();
      expect(new Set(responses.map((response) => response.json().name))).to.have.all.keys("plain", "static");
    });
  });
});
