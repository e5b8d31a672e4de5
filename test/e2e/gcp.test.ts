import { createServer } from "node:http";
import { expect } from "chai";
import { backendPlugin } from "../../translators/plugins/backend/plugin.js";
import { createAuthority } from "../support/certificates.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { listen } from "../support/http.js";
import { startNameServer } from "../support/name-server.js";
import { backend, backendRef, route, routeTo, rule, staticBackend } from "../support/objects.js";

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const tokenFor = (aud) => `${encode({ alg: "RS256" })}.${encode({ aud, exp: 4_000_000_000 })}.c2ln`;

/** A stand-in for Google's metadata server. It has no token for the audience `refused`. */
async function startMetadataServer() {
  const audiences = [];
  const server = createServer(({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url, "http://metadata");
    const audience = searchParams.get("audience");
    audiences.push(audience);
    const isSound = pathname.endsWith("/service-accounts/default/identity") && headers["metadata-flavor"] === "Google";
    if (isSound && audience !== "refused") response.end(tokenFor(audience));
    else response.writeHead(403).end("refused");
  });
  return { audiences, ...(await listen(server)) };
}

describe("GCP Backends through Envoy", () => {
  const authority = createAuthority();
  const OWN = {
    authorization: "Bearer client",
    "x-serverless-authorization": "Bearer client",
    "proxy-authorization": "Bearer client",
  };
  let gateway, metadata, names, service, plain;

  before(async () => {
    metadata = await startMetadataServer();
    names = await startNameServer({ delayMs: 0 });
    service = await startEchoServer({ name: "service", tls: authority.issue("run.test") });
    plain = await startEchoServer({ name: "plain", host: "127.0.0.1" });
    // A test cannot listen on port 443.
    const onTestPort = {
      ...backendPlugin,
      emit(model, options) {
        const emitted = backendPlugin.emit(model, options);
        const [{ hostIdentifier }] = emitted.clusters[0].loadAssignment.endpoints[0].lbEndpoints;
        const { portSpecifier } = hostIdentifier.value.address.address.value;
        if (portSpecifier.value === 443) portSpecifier.value = service.port;
        return emitted;
      },
    };
    const gcp = (name, more) => backend(name, { gcp: { host: "run.test", ...more } });
    const backends = [
      gcp("run"),
      gcp("custom", { audience: "https://custom.test/a" }),
      gcp("refused", { audience: "refused" }),
      gcp("impostor", { host: "other.test" }),
      staticBackend("plain", plain),
    ];
    const filters = [
      { type: "URLRewrite", urlRewrite: { hostname: "route.test" } },
      { type: "RequestHeaderModifier", requestHeaderModifier: { add: [{ name: "Authorization", value: "route" }] } },
    ];
    const more = route("more", [
      { ...rule("/filtered", backendRef("run")), filters },
      {
        ...rule("/mirrored", backendRef("run")),
        filters: [{ type: "RequestMirror", requestMirror: { backendRef: backendRef("plain") } }],
      },
      rule("/split", backendRef("run"), backendRef("custom"), backendRef("plain")),
    ]);
    gateway = await startGateway([...backends, ...backends.map((one) => routeTo(one)), more], {
      bootstrap: names.usedBy({}),
      translate: {
        kgateway: "2.4",
        caFile: authority.file,
        plugins: [onTestPort],
        gcpMetadataServer: { host: "127.0.0.1", port: metadata.port },
      },
    });
  });
  after(() => Promise.all([gateway?.stop(), ...[metadata, names, service, plain].map((one) => one?.close())]));

  it("sends the service's own Host and a token for it, over TLS", async () => {
    const { headers, servername, body } = (await gateway.send({ path: "/run", body: "x".repeat(2e6) })).json();
    expect(headers).to.include({ host: "run.test", authorization: `Bearer ${tokenFor("https://run.test")}` });
    expect([servername, body.length]).to.eql(["run.test", 2e6]);
  });

  it("gives a mirror no token", async () => {
    expect((await gateway.send({ path: "/mirrored" })).json().headers).to.have.property("authorization");
    const copy = await eventually(() => plain.requests.find(({ url }) => url === "/mirrored") ?? false);
    expect(copy.headers).not.to.have.property("authorization");
  });

  it("asks once for the token of an audience", async () => {
    for (let count = 0; count < 3; count++) {
      const { headers } = (await gateway.send({ path: "/custom" })).json();
      expect(headers.authorization).to.equal(`Bearer ${tokenFor("https://custom.test/a")}`);
    }
    expect(metadata.audiences.filter((audience) => audience.includes("custom"))).to.have.length(1);
  });

  it("lets neither a client nor a route replace the token or Host", async () => {
    for (const path of ["/run", "/filtered"]) {
      const { headers } = (await gateway.send({ path, headers: OWN })).json();
      expect(headers).to.include({ host: "run.test", authorization: `Bearer ${tokenFor("https://run.test")}` });
      expect(JSON.stringify(headers)).not.to.contain("client");
    }
  });

  it("gives each share of a rule its own token, and another Backend none", async () => {
    const seen = new Set();
    for (let count = 0; count < 300 && seen.size < 3; count++) {
      const { name, headers } = (await gateway.send({ path: "/split", headers: OWN })).json();
      seen.add(`${name} ${headers.authorization}`);
    }
    const tokens = ["https://run.test", "https://custom.test/a"].map((aud) => `service Bearer ${tokenFor(aud)}`);
    expect([...seen]).to.have.members([...tokens, "plain Bearer client"]);
  });

  it("answers 503 and sends nothing when there is no token", async () => {
    const before = service.requests.length;
    for (const body of [undefined, "{}"]) {
      const { status, text } = await gateway.send({ path: "/refused", headers: OWN, body });
      expect([status, text]).to.eql([503, "the gateway got no identity token from the metadata server"]);
    }
    expect(service.requests).to.have.length(before);
  });

  it("verifies the service's certificate", async () => {
    const { status, text } = await gateway.send({ path: "/impostor" });
    expect(status).to.equal(503);
    expect(text).to.contain("upstream connect error");
  });
});
