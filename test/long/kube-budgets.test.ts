import { expect } from "chai";
import { needApiServer } from "../support/api-server.js";
import { budgetPolicy } from "../support/budgets.js";
import { conditionsOf, startCluster } from "../support/cluster.js";
import { eventually } from "../support/eventually.js";
import { startGatewayPod } from "../support/gateway-pod.js";
import { freePort } from "../support/http.js";
import { kgatewayCrds } from "../support/kgateway-crds.js";
import { trafficPolicy } from "../support/kgateway-policies.js";
import { httpRoute, secret, staticBackend } from "../support/kube-objects.js";
import { backendRef, gateway, rule } from "../support/objects.js";
import { startProvider } from "../support/provider.js";

describe("token budgets under serve --kube, with the shipped RBAC", function () {
  this.timeout(120_000);
  let cluster, space, port, provider, running;

  const chat = httpRoute("chat", [rule("/", backendRef("llm"))]);
  const guard = trafficPolicy("keys", [chat], { apiKeyAuth: { secretRef: { name: "keys" } } });
  const teams = (tokens) => budgetPolicy("teams", [chat], { tokens });
  const cap = budgetPolicy("cap", [gateway("gateway", [])], { tokens: 1, per: "Target" });

  async function ask(team) {
    const body = { model: "m", messages: [] };
    return (await running.send({ port, path: "/v1/chat/completions", body, headers: { "api-key": team } })).status;
  }
  const untilAnswered = (team, status) => eventually(async () => (await ask(team)) === status);
  const untilAccepted = (policy, expected) =>
    space.until(policy, ({ status }) => conditionsOf(status.ancestors[0]).Accepted === expected);

  before(async function () {
    needApiServer(this);
    const crds = kgatewayCrds.filter(({ release }) => release === "2.4").map(({ crd, original }) => original ?? crd);
    cluster = await startCluster(crds);
    [space, port, provider] = [await cluster.namespace("ml"), await freePort(), await startProvider()];
    await space.apply(gateway("gateway", [{ port }]), staticBackend("llm", provider.port), chat, teams(10));
    await space.apply(secret("keys", { red: "red", blue: "blue", green: "green" }));
    running = await startGatewayPod(cluster, { namespaces: [space], args: ["--allow-cidr=127.0.0.0/8"] });
  });
  after(async () => {
    await Promise.all([running?.stop(), provider?.close()]);
    await cluster?.stop();
  });

  it("closes a route that has no guard, and says why under its Gateway", async () => {
    const [{ ancestorRef, conditions }] = (await untilAccepted(teams(10), "False Invalid")).status.ancestors;
    expect(ancestorRef).to.include({ kind: "Gateway", namespace: space.name, name: "gateway" });
    expect(conditions[0].message).to.include("no apiKeyAuth or jwtAuth names the consumers");
    expect(await ask("red")).to.equal(500);
  });

  it("counts for each team once the guard is there, and keeps the count when the budget is raised", async () => {
    await space.apply(guard);
    await untilAccepted(teams(10), "True Accepted");
    await untilAnswered("red", 200);
    expect([await ask("red"), await ask("blue")]).to.eql([429, 200]);
    await space.apply(teams(20));
    await untilAnswered("red", 200);
    expect(await ask("red")).to.equal(429);
  });

  it("adds a Gateway's budget, and drops its series when it is deleted", async () => {
    await space.apply(teams(1e9), cap);
    await untilAccepted(cap, "True Accepted");
    await eventually(
      async () => (await ask("green")) === 429 && /cap",reason="spent"} [1-9]/.test(await running.metrics()),
    );
    await space.delete(cap);
    await untilAnswered("green", 200);
    expect(await running.metrics())
      .to.include(`${space.name}/teams`)
      .and.not.include(`${space.name}/cap`);
  });

  it("refuses a request that it cannot check while serve is down", async () => {
    await running.serve.stop("SIGKILL");
    const reply = await running.send({ port, path: "/v1/chat/completions", body: {}, headers: { "api-key": "red" } });
    expect([reply.status, reply.json().error.code]).to.eql([503, "budget_unchecked"]);
  });
});
