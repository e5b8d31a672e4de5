import { expect } from "chai";
import { createAuthority, tlsSecret } from "../support/certificates.js";
import { conditionsOf, sharedCluster } from "../support/cluster.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { freePort } from "../support/http.js";
import { aiBackend, endpointSlice, httpRoute, pod, secret, service, staticBackend } from "../support/kube-objects.js";
import { describeWithAddresses } from "../support/loopback.js";
import { startModelServer } from "../support/model-server.js";
import { backend, backendRef, gateway, referenceGrant, rule } from "../support/objects.js";
import { namesPicker, v1Pool } from "../support/pools.js";
import { startSteeredPicker } from "../support/steered-picker.js";

describeWithAddresses("serve --kube, between namespaces", () => {
  let ours, theirs, port, gatewayPod, allowed, forbidden, picker;

  before(async function () {
    const cluster = await sharedCluster(this);
    [ours, theirs, port] = [await cluster.namespace("ours"), await cluster.namespace("theirs"), await freePort()];
    allowed = await startModelServer({ name: "allowed", host: "127.0.0.2" });
    forbidden = await startModelServer({ name: "forbidden" });
    picker = await startSteeredPicker("picker", createAuthority().issue("picker"), [allowed.address], allowed.host);
    await ours.apply(gateway("gateway", [{ port }]));
    gatewayPod = await startGatewayPod(cluster, { namespaces: [ours, theirs], args: ["--allow-cidr=127.0.0.2/32"] });
  });
  after(async () => {
    await gatewayPod?.stop();
    await Promise.all([allowed, forbidden, picker].map((server) => server?.close()));
  });

  const ask = (path, headers = {}) => gatewayPod.send({ port, path, headers, body: { model: "chat" } });
  const untilStatus = (status, path, headers?) =>
    eventually(async () => expect((await ask(path, headers)).status).to.equal(status));
  const untilRefs = (route, expected) =>
    ours.until(route, ({ status }) => conditionsOf(status.parents[0]).ResolvedRefs === expected);
  const grantTo = (fromKind, target) => {
    const { group, kind, name } = backendRef(target);
    const from = { group: "gateway.networking.k8s.io", kind: fromKind, namespace: ours.name };
    return referenceGrant(name, from, { group, kind, name });
  };

  const targets = {
    Backend: () => [staticBackend("backend", allowed.port, allowed.host)],
    pool: () => [
      v1Pool("pool", [allowed.port], namesPicker("picker")),
      pod("server", "pool", allowed.host),
      service("picker", 9002),
      endpointSlice("picker", picker.port, picker.host),
    ],
    Service: () => [service("service", 80), endpointSlice("service", allowed.port, allowed.host)],
  };
  for (const [what, objects] of Object.entries(targets)) {
    it(`lets a route reach another namespace's ${what} only while a grant allows it`, async () => {
      const [target, ...rest] = objects();
      const { name } = target.metadata;
      const route = httpRoute(name, [rule(`/${name}`, backendRef(target, { namespace: theirs.name, port: 80 }))]);
      const before = allowed.requests.length;
      await theirs.apply(...rest, target);
      await ours.apply(route);
      await untilRefs(route, "False RefNotPermitted");
      await untilStatus(500, `/${name}`);
      expect(allowed.requests).to.have.length(before);

      await theirs.apply(grantTo("HTTPRoute", target));
      await untilRefs(route, "True ResolvedRefs");
      await untilStatus(200, `/${name}`);
      await theirs.delete(grantTo("HTTPRoute", target));
      await untilStatus(500, `/${name}`);
    });
  }

  it("lets a listener use another namespace's certificate only with a grant, and follows its renewal", async () => {
    const tlsPort = await freePort();
    const [old, renewed] = [createAuthority("Old"), createAuthority("New")];
    const issuedBy = (authority) => tlsSecret("certificate", authority.issue("localhost"));
    const tls = { certificateRefs: [{ name: "certificate", namespace: theirs.name }] };
    const secure = gateway("secure", [{ port: tlsPort, protocol: "HTTPS", tls }]);
    const askTrusting = ({ cert }) => gatewayPod.send({ port: tlsPort, tls: true, ca: cert, servername: "localhost" });
    await theirs.apply(issuedBy(old));
    await ours.apply(secure);
    await ours.until(
      secure,
      ({ status }) => conditionsOf(status.listeners[0]).ResolvedRefs === "False RefNotPermitted",
    );
    expect(await askTrusting(old).catch(({ code }) => code)).to.equal("ECONNREFUSED");
    expect(gatewayPod.proxy.calls.filter(({ url }) => url.includes("/secrets/certificate"))).to.deep.equal([]);

    await theirs.apply(grantTo("Gateway", issuedBy(old)));
    await eventually(async () => (await askTrusting(old)).status === 404);
    await theirs.apply(issuedBy(renewed));
    await eventually(async () => (await askTrusting(renewed)).status === 404);
  });

  it("keeps every kind of Backend from a loopback server outside --allow-cidr, by address and by name", async () => {
    await ours.apply(
      secret("key", { Authorization: "key" }),
      secret("aws", { accessKey: "AKID", secretKey: "secret" }),
    );
    const lambda = (name, host) => {
      const endpointURL = `http://${host}:${forbidden.port}`;
      const auth = { type: "Secret", secretRef: { name: "aws" } };
      return backend(name, {
        type: "AWS",
        aws: { accountId: "000000000000", auth, lambda: { functionName: "f", endpointURL } },
      });
    };
    const refused = Object.entries({ address: "127.0.0.1", name: "localhost" }).flatMap(([by, host]) => [
      staticBackend(`static-${by}`, forbidden.port, host),
      aiBackend(`ai-${by}`, "key", { host, port: forbidden.port }),
      lambda(`lambda-${by}`, host),
    ]);
    const proxy = backend("proxy", { type: "DynamicForwardProxy", dynamicForwardProxy: {} });
    const all = [...refused, proxy, staticBackend("allowed", allowed.port, allowed.host)];
    await ours.apply(
      ...all,
      httpRoute(
        "guard",
        all.map((each) => rule(`/${each.metadata.name}`, backendRef(each))),
      ),
    );

    await untilStatus(200, "/allowed");
    await untilStatus(200, "/proxy", { host: allowed.address });
    for (const { metadata } of refused) {
      expect((await ask(`/${metadata.name}/v1/chat/completions`)).status, metadata.name).to.equal(403);
    }
    for (const host of ["127.0.0.1", "localhost"]) {
      expect((await ask("/proxy", { host: `${host}:${forbidden.port}` })).status, host).to.equal(503);
    }
    expect(forbidden.requests).to.deep.equal([]);
  });
});
