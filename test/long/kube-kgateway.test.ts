import { createHash } from "node:crypto";
import { expect } from "chai";
import { needApiServer } from "../support/api-server.js";
import { conditionsOf, startCluster } from "../support/cluster.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { freePort } from "../support/http.js";
import { kgatewayCrds } from "../support/kgateway-crds.js";
import { backendConfigPolicy, directResponse, extensionRefTo, trafficPolicy } from "../support/kgateway-policies.js";
import { httpRoute, secret } from "../support/kube-objects.js";
import { backend, backendRef, gateway, rule } from "../support/objects.js";

describe("serve --kube, with no flag, where kgateway 2.4's CRDs are installed", function () {
  this.timeout(120_000);
  let cluster, space, port, server, running;

  const hello = directResponse("hello", { status: 200, body: "hello" });
  const shop = httpRoute("shop", [
    ...["private", "keyed", "open"].map((name) => ({ name, ...rule(`/${name}`, backendRef("web")) })),
    { name: "hello", matches: [{ path: { value: "/hello" } }], filters: [extensionRefTo(hello)] },
  ]);
  const login = trafficPolicy("login", [[shop, "private"]], { basicAuth: { secretRef: { name: "users" } } });
  const apiKeyAuth = { secretSelector: { matchLabels: { keys: "shop" } } };
  const keyed = trafficPolicy("keyed", [[shop, "keyed"]], { apiKeyAuth });
  const tuning = backendConfigPolicy("tuning", [backend("web", {})], { connectTimeout: "7s" });

  const users = (password) =>
    secret("users", { ".htpasswd": `ada:{SHA}${createHash("sha1").update(password).digest("base64")}` });
  function keys(name, key) {
    const one = secret(name, { [name]: key });
    return { ...one, metadata: { ...one.metadata, labels: { keys: "shop" } } };
  }
  const statusAt = async (path, headers?) => (await running.send({ port, path, headers })).status;
  const logIn = (password) => statusAt("/private", { authorization: `Basic ${btoa(`ada:${password}`)}` });
  const untilAccepted = (policy, expected) =>
    space.until(policy, ({ status }) => conditionsOf(status.ancestors[0]).Accepted.startsWith(expected));

  before(async function () {
    needApiServer(this);
    const crds = kgatewayCrds.filter(({ release }) => release === "2.4").map(({ crd, original }) => original ?? crd);
    cluster = await startCluster(crds);
    [space, port, server] = [await cluster.namespace("shop"), await freePort(), await startEchoServer()];
    const typeless = backend("web", { static: { hosts: [{ host: "127.0.0.1", port: server.port }] } });
    await space.apply(gateway("gateway", [{ port }]), typeless, hello, shop, login, keyed, tuning);
    await space.apply(users("first"), keys("one", "key-1"));
    running = await startGatewayPod(cluster, { namespaces: [space], args: ["--allow-cidr=127.0.0.0/8"] });
  });
  after(async () => {
    await Promise.all([running?.stop(), server?.close()]);
    await cluster?.stop();
  });

  it("serves a Backend without a type, and a DirectResponse", async () => {
    expect(await statusAt("/open")).to.equal(200);
    expect((await running.send({ port, path: "/hello" })).text).to.equal("hello");
    await space.until(backend("web", {}), ({ status }) => conditionsOf(status).Accepted === "True Accepted");
  });

  it("guards a rule from the start, and gives each policy its status", async () => {
    expect([await statusAt("/private"), await logIn("wrong"), await logIn("first")]).to.eql([401, 401, 200]);
    for (const policy of [login, keyed, tuning]) await untilAccepted(policy, "True");
  });

  it("follows a guard's Secret, and closes the rule when that goes", async () => {
    await space.apply(users("second"));
    await eventually(async () => (await logIn("second")) === 200);
    expect(await logIn("first")).to.equal(401);
    await space.delete(users(""));
    await untilAccepted(login, "False");
    await eventually(async () => (await logIn("second")) === 500);
    expect(await statusAt("/open")).to.equal(200);
  });

  it("follows the Secrets that a selector takes in", async () => {
    const withKey = (key) => statusAt("/keyed", { "api-key": key });
    expect([await withKey("key-1"), await withKey("key-2")]).to.eql([200, 401]);
    await space.apply(keys("two", "key-2"));
    await eventually(async () => (await withKey("key-2")) === 200);
    await space.delete(keys("one", ""));
    await eventually(async () => (await withKey("key-1")) === 401);
  });

  it("has logged no error but that of the missing Secret", () => {
    const errors = running.serve.stderr.split("\n").filter((line) => line.includes('"level":"error"'));
    expect([...new Set(errors.map((line) => JSON.parse(line).code))]).to.eql(["SecretNotFound"]);
  });
});
