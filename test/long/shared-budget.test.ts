import { join } from "node:path";
import { expect } from "chai";
import { aiBackend, member } from "../support/ai-backends.js";
import { budgetPolicy } from "../support/budgets.js";
import { createAuthority } from "../support/certificates.js";
import { runCommand, startServe } from "../support/command.js";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { gateway, routeTo } from "../support/objects.js";
import { startProvider } from "../support/provider.js";
import { USAGE } from "../support/provider-replies.js";
import { temporaryFolder } from "../support/temporary-folder.js";
import { needValkey, startValkey } from "../support/valkey.js";

const PASSWORD = "correct-horse-battery";
const BUDGET = 995;
const EACH = USAGE.input + USAGE.output;
const body = { model: "m", max_tokens: 5, stream: true, messages: [{ role: "user", content: "Hi" }] };

describe("two serve processes with one budget store", function () {
  this.timeout(120_000);
  let valkey, provider, folder, replicas;
  const runs = [];

  /** The first has the password in its environment. The second reads it from a file, and connects by TLS. */
  async function replica(args, env) {
    const [port, admin] = [await freePort(), await freePort()];
    const own = [`--port=80=${port}`, `--admin-address=127.0.0.1:${admin}`, "--budget-store-timeout=4000"];
    const handle = {
      ask: async (name = "chat") => (await send({ port, path: `/${name}`, body })).status,
      async metric(name) {
        const { text } = await send({ port: admin, path: "/metrics" });
        return Number(new RegExp(`^envoy_backends_budget_${name} (.+)$`, "m").exec(text)[1]);
      },
      isReady: async () => (await send({ port: admin, path: "/readyz" })).status === 200,
      untilUp: () => eventually(async () => (await handle.metric("store_up")) === 1),
      async start() {
        handle.serve = await startServe([join(folder, "all.json"), ...own, "--log-level=debug", ...args], { env });
        runs.push(handle.serve);
        await handle.untilUp();
      },
    };
    await handle.start();
    return handle;
  }

  before(async function () {
    needValkey(this);
    provider = await startProvider({ token: "key" });
    const [chat, strict] = ["chat", "strict"].map((name) => aiBackend(name, member(provider)));
    const items = [
      ...[gateway("gateway", [{}]), chat, strict, routeTo(chat), routeTo(strict)],
      budgetPolicy("chat", [routeTo(chat)], { tokens: BUDGET, per: "Target" }),
      budgetPolicy("strict", [routeTo(strict)], { tokens: 1e6, per: "Target", onStoreFailure: "Refuse" }),
    ];
    const authority = createAuthority();
    const manifests = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    folder = temporaryFolder({ "all.json": manifests, password: `${PASSWORD}\n`, ...authority.issue("127.0.0.1") });
    const tlsPort = String(await freePort());
    const files = ["--tls-cert-file", join(folder, "cert"), "--tls-key-file", join(folder, "key")];
    valkey = await startValkey({
      password: PASSWORD,
      args: ["--tls-port", tlsPort, "--tls-auth-clients", "no", ...files],
    });
    const byTls = [
      `--budget-store=rediss://127.0.0.1:${tlsPort}`,
      "--budget-store-password-file",
      join(folder, "password"),
    ];
    replicas = await Promise.all([
      replica([`--budget-store=${valkey.url}`], { BUDGET_STORE_PASSWORD: PASSWORD }),
      replica(byTls, { NODE_EXTRA_CA_CERTS: authority.file }),
    ]);
  });

  after(async () => {
    await Promise.all(runs.map((serve) => serve.stop()));
    await Promise.all([valkey?.stop(), provider?.close()]);
  });

  const KEY = "envoy-backends:v1:budget:default/chat:HTTPRoute/chat:3600s:all:spent";
  const storeHasAll = () =>
    eventually(async () => expect(Number(await valkey.call("GET", KEY))).to.equal(provider.requests.length * EACH));
  const askEach = (name?) => Promise.all(replicas.map(({ ask }) => ask(name)));

  it("charge one counter", async () => {
    expect(await askEach()).to.eql([200, 200]);
    await storeHasAll();
  });

  it("keep it across a restart of each, and charge the stream that was open at the signal", async () => {
    for (const [index, restarting] of replicas.entries()) {
      const held = [];
      provider.betweenEvents = () => new Promise((resolve) => held.push(resolve));
      const open = restarting.ask();
      await eventually(() => held.length === 1);
      provider.betweenEvents = undefined;
      const exited = restarting.serve.stop();
      await eventually(async () => (await restarting.isReady()) === false);
      held[0]();
      expect([await open, await exited, await replicas[1 - index].ask()]).to.eql([200, 0, 200]);
      await restarting.start();
      expect(await restarting.ask()).to.equal(200);
      await storeHasAll();
    }
  });

  it("pass requests in an outage unless the policy says to refuse, raise the alert, and charge them after it", async () => {
    await valkey.stop();
    expect([await askEach(), await askEach(), await askEach("strict")].flat()).to.eql([200, 200, 200, 200, 503, 503]);
    for (const { metric } of replicas) {
      expect(await metric("store_up")).to.equal(0);
      expect(await metric("store_failures_total")).to.be.at.least(3);
    }
    await valkey.start();
    await Promise.all(replicas.map(({ untilUp }) => untilUp()));
    await storeHasAll();
  });

  it("overspend it by one request at most, under 32 clients at once", async () => {
    provider.betweenEvents = () => new Promise((resolve) => setTimeout(resolve, 20));
    const isSpent = () => provider.requests.length * EACH >= BUDGET;
    const served = [0, 0];
    async function client(index) {
      for (let round = 0; round < 500 && !isSpent(); round++) {
        const status = await replicas[index].ask();
        expect(status).to.be.oneOf([200, 429]);
        if (status === 200) served[index]++;
      }
    }
    await Promise.all(Array.from({ length: 32 }, (_, index) => client(index % 2)));
    await storeHasAll();
    expect(provider.requests.length * EACH).to.be.within(BUDGET, BUDGET + EACH);
    expect(Math.min(...served)).to.be.above(0);
    expect(await askEach()).to.eql([429, 429]);
  });

  it("still refuse after both are killed", async () => {
    await Promise.all(replicas.map(({ serve }) => serve.stop("SIGKILL")));
    await Promise.all(replicas.map(({ start }) => start()));
    expect([await askEach(), await askEach("strict")].flat()).to.eql([429, 429, 200, 200]);
  });

  it("have shown the password nowhere, and neither does one that is given it in the wrong place", async () => {
    const mistakes = [
      [`--budget-store=redis://:${PASSWORD}@127.0.0.1:${valkey.port}`],
      [`--budget-store=${valkey.url}`, `--budget-store-password-file=${PASSWORD}`],
    ];
    const refused = await Promise.all(mistakes.map((args) => runCommand(["serve", join(folder, "all.json"), ...args])));
    expect(refused.map(({ code }) => code)).to.eql([2, 2]);
    const output = [...runs, ...refused].map(({ stdout, stderr }) => stdout + stderr).join();
    expect(output).to.include("the budget store is down").and.not.include(PASSWORD);
  });
});
