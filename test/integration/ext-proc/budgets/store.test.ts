import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { claim, closeBudgets, openBudgets } from "../../../support/budgets.js";
import { eventually } from "../../../support/eventually.js";
import { needValkey, startValkey } from "../../../support/valkey.js";

const PASSWORD = "correct horse/battery";

describe("the shared store of budgets", () => {
  let valkey;
  before(async function () {
    needValkey(this);
    valkey = await startValkey({ password: PASSWORD });
  });
  afterEach(closeBudgets);
  after(() => valkey?.stop());

  const open = (options?) => openBudgets({ budgetStore: valkey.url, budgetStorePassword: PASSWORD, ...options });
  const untilUp = (budgets) => eventually(async () => (await budgets.metric("store_up")) === 1);
  const shared = (tokens, more?) => claim(tokens, { per: "Target", ...more });
  const keyOf = ({ id }, part) => `envoy-backends:v1:budget:${id}:all:${part}`;
  const spentOf = async (budget) => Number(await valkey.call("GET", keyOf(budget, "spent")));

  // Every later release must pass this test as it stands.
  it("reads and writes the keys of version 1", async () => {
    const digest = "a779b75331149ab69b4acf0a3344bd6be4d8e9cd0b61c8ccfc3fe578394c6724";
    const key = `envoy-backends:v1:budget:ml/teams:HTTPRoute/chat:3600s:${digest}`;
    await valkey.call("SET", `${key}:spent`, "90", "PX", 600_000);
    const budgets = open();
    const budget = claim(100, { id: "ml/teams:HTTPRoute/chat:3600s" });
    const red = '["apiKey:ml/keys","red"]';
    const running = [await budgets.admit(budget, 7, red), await budgets.admit(budget, 50, red)];

    const [first, second] = (await valkey.call("ZRANGE", `${key}:leases`, 0, -1)).sort();
    const process = first.replace(/\.1$/, "");
    const reserved = await valkey.call("HMGET", `${key}:reserved`, first, second, "total", "overdraft");
    expect(reserved).to.eql(["7", "0", "7", `${process}.2`]);
    expect(Number(await valkey.call("ZSCORE", `${key}:leases`, first))).to.be.closeTo(Date.now() + 30_000, 20_000);
    const keys = [`${key}:spent`, `${key}:reserved`, `${key}:leases`, `envoy-backends:v1:process:${process}`];
    expect(await valkey.call("KEYS", "*")).to.have.members(keys);
    for (const each of keys) expect(await valkey.call("PTTL", each), each).to.be.above(0);

    for (const { charge } of running) charge(5);
    expect(Number((await budgets.admit(budget, 1, red)).refusal.headers["retry-after"])).to.be.within(570, 600);
    expect(await valkey.call("GET", `${key}:spent`)).to.equal("100");
  });

  it("shows one replica what another has reserved and, as it closed, charged", async () => {
    const [one, other, budget] = [open(), open(), shared(10)];
    const running = await one.admit(budget, 10);
    expect(await other.spend(budget, 1)).to.equal("token_budget_reserved");
    running.charge(10);
    await one.close();
    expect(await other.spend(budget, 1)).to.equal("token_budget_exceeded");
  });

  it("renews the reservation of a long request, and lets that of a dead replica lapse", async () => {
    const [one, other, budget] = [open({ leaseMs: 1500 }), open(), shared(10)];
    await one.admit(budget, 9);
    await other.admit(budget, 1);
    const lapse = async () => Number((await valkey.call("ZRANGE", keyOf(budget, "leases"), 0, 0, "WITHSCORES"))[1]);
    const first = await lapse();
    await eventually(async () => (await lapse()) > first);
    await one.close();
    await eventually(async () => (await other.spend(budget, 0)) === "ok");
  });

  it("passes requests while it is down, unless a budget says to refuse, and charges them when it is back", async () => {
    const [budgets, lenient, strict] = [open(), shared(10), shared(10, { onStoreFailure: "Refuse" })];
    await budgets.spend(lenient, 4);
    await eventually(async () => (await spentOf(lenient)) === 4);
    await valkey.stop();
    expect([await budgets.spend(lenient, 8), await budgets.spend(lenient, 8)]).to.eql(["ok", "ok"]);
    const { refusal } = await budgets.admit([lenient, strict]);
    expect(refusal).to.include({ status: 503, code: "budget_store_unavailable" });
    expect(await budgets.metric("store_up")).to.equal(0);
    expect(await budgets.metric("store_failures_total")).to.be.at.least(3);
    expect(await budgets.metric("refusals_total", { reason: "store" })).to.equal(1);

    await valkey.start();
    await untilUp(budgets);
    expect(await spentOf(lenient)).to.equal(20);
    expect(await budgets.spend(lenient, 1)).to.equal("token_budget_exceeded");
    expect(budgets.lines.map((line) => line.replace(/[,{].*/, "").trim())).to.eql([
      "the budget store is down",
      "the budget store is back",
    ]);
  });

  it("charges once what a store that hung applied too late, and gives back what it reserved", async () => {
    const [budgets, budget] = [open({ budgetStoreTimeoutMs: 200 }), shared(100)];
    await untilUp(budgets);
    const running = await budgets.admit(budget, 10);
    valkey.freeze();
    running.charge(7);
    await sleep(0);
    expect(await budgets.spend(budget, 30)).to.equal("ok");
    valkey.thaw();
    await eventually(async () => (await spentOf(budget)) >= 37);
    await budgets.close();
    expect(await spentOf(budget)).to.equal(37);
    expect(await valkey.call("HGET", keyOf(budget, "reserved"), "total")).to.equal("0");
  });

  it("caps a counter, so that no server's claims can overflow it", async () => {
    const [budgets, budget] = [open(), shared(10)];
    const running = await budgets.admit(budget);
    await budgets.spend(budget, 1e15);
    expect(await budgets.spend(budget, 1)).to.equal("token_budget_exceeded");
    running.charge(1e15);
    await budgets.close();
    expect(await spentOf(budget)).to.equal(1e15);
    expect(await valkey.call("PTTL", keyOf(budget, "spent"))).to.be.within(1, 3_600_000);
  });

  it("keeps a bounded number of charges for a store that refuses it, and counts the rest as lost", async () => {
    const budgets = open({ budgetStorePassword: "wrong", maxBudgetCounters: 2 });
    const budget = claim(10);
    for (const consumer of ["a", "b", "a", "c"]) await budgets.spend(budget, 3, consumer);
    expect(await budgets.metric("lost_tokens_total")).to.equal(3);
    expect(budgets.lines.join()).to.include("WRONGPASS");
  });

  it("logs in as a user who may touch only our keys, in the database that the URL names", async () => {
    const rights = ["~envoy-backends:*", "+@read", "+@write", "+@scripting", "+@connection", "+time", "+info"];
    await valkey.call("ACL", "SETUSER", "gate/way", "on", ">theirs", ...rights);
    const budgetStore = `redis://gate%2Fway@127.0.0.1:${valkey.port}/3`;
    const [budgets, budget] = [open({ budgetStore, budgetStorePassword: "theirs" }), shared(1)];
    expect([await budgets.spend(budget, 1), await budgets.spend(budget, 1)]).to.eql(["ok", "token_budget_exceeded"]);
    expect(await spentOf(budget)).to.equal(0);
  });

  it("counts as down if it has no such database", async () => {
    const budgets = open({ budgetStore: `${valkey.url}/99` });
    expect(await budgets.spend(shared(1, { onStoreFailure: "Refuse" }), 1)).to.equal("budget_store_unavailable");
    expect(budgets.lines.join()).to.include("DB index is out of range");
  });

  it("keeps the password from the log, though a server quotes it", async () => {
    const quoting = await startValkey({ args: ["--rename-command", "AUTH", ""] });
    try {
      const budgets = open({ budgetStore: quoting.url });
      await budgets.spend(shared(1), 1);
      expect(budgets.lines.join()).to.include("unknown command").and.not.include("horse");
    } finally {
      await quoting.stop();
    }
  });
});
