import { expect } from "chai";
import { createAdmission } from "../../lib/index.js";
import { aiBackend, inline, member, secretRef } from "../support/ai-backends.js";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { backend, backendRef, routeTo, secret, staticBackend } from "../support/objects.js";
import { serverPool } from "../support/pools.js";

const aws = (name, more) => backend(name, { type: "AWS", aws: { accountId: "123456789012", ...more } });
const lambdaWith = (name, secretName) =>
  aws(name, {
    lambda: { functionName: "f", endpointURL: "http://127.0.0.1:1" },
    auth: { type: "Secret", secretRef: { name: secretName } },
  });
const ai = (name, authToken) => aiBackend(name, member({ host: "127.0.0.1", port: 1 }, { authToken }));
const pool = (name, spec) => ({ ...serverPool(name), spec });
const TOKEN = "spec.ai.llm.provider.openai.authToken";

const BAD_BACKENDS = [
  [backend("no-spec"), "spec", /add a spec/],
  [aws("no-lambda"), "spec.aws.lambda", /add lambda/],
  [
    lambdaWith("no-aws-secret", "absent"),
    "spec.aws.auth.secretRef.name",
    /Secret default\/absent does not exist; create it/,
  ],
  [lambdaWith("no-aws-key", "partial"), "spec.aws.auth.secretRef.name", /no key "secretKey"; add it/],
  [ai("no-secret-ref", { kind: "SecretRef" }), `${TOKEN}.secretRef`, /secretRef/],
  [ai("no-secret", secretRef("absent")), `${TOKEN}.secretRef`, /does not exist; create it/],
  [ai("no-key", secretRef("partial")), `${TOKEN}.secretRef`, /no key "Authorization"; add it/],
  [ai("line-break", inline("sk-one\nsk-two")), `${TOKEN}.inline`, /line break.*remove it/],
  [aiBackend("no-members", [undefined]), "spec.ai.multipool.priorities[0].pool", /add|remove/],
  [
    staticBackend("url", { host: "https://user:hunter2@example.com/v1", port: 443 }),
    "spec.static.hosts[0].host",
    /as in "example.com"/,
  ],
  [pool("no-selector", { targetPort: 8000 }), "spec.modelServerSelector", /label/],
  [pool("no-port", { modelServerSelector: { app: "a" } }), "spec.targetPort", /port/],
];

const WEB = staticBackend("web", { host: "127.0.0.1", port: 1 });
const header = {
  type: "RequestHeaderModifier",
  requestHeaderModifier: { set: [{ name: "x-a", value: "a\r\nx-b: c" }] },
};
const badRoute = (name, rule) => routeTo({ ...WEB, metadata: { name } }, { backendRefs: [backendRef(WEB)], ...rule });
const BAD_ROUTES = [
  [
    badRoute("bad-header", { filters: [header] }),
    "spec.rules[0].filters[0].requestHeaderModifier.set[0].value",
    /line break/,
    500,
  ],
  [
    badRoute("bad-regex", { matches: [{ path: { type: "RegularExpression", value: "/bad-regex(" } }] }),
    "spec.rules[0].matches[0].path.value",
    /missing closing \)/,
    404,
  ],
];

describe("objects that their CRD allows but that cannot work", () => {
  const cases = [...BAD_BACKENDS, ...BAD_ROUTES];
  const noPods = serverPool("no-pods");
  let gateway;
  let server;

  before(async () => {
    server = await startEchoServer();
    const web = staticBackend("web", server);
    gateway = await startGateway([
      ...cases.map(([object]) => object),
      ...BAD_BACKENDS.map(([object]) => routeTo(object)),
      ...[web, noPods].flatMap((one) => [one, routeTo(one, { backendRefs: [backendRef(one, { port: 1234 })] })]),
      secret("partial", { accessKey: "hunter2" }),
    ]);
  });
  after(() => Promise.all([gateway?.stop(), server?.close()]));

  const about = (list, { kind, metadata }) =>
    list.filter((one) => (one.object ?? one).kind === kind && (one.object ?? one).name === metadata.name);

  for (const [object, field, fix, status = 500] of cases) {
    it(`${object.metadata.name}: names ${field} and the fix`, async () => {
      expect(createAdmission().admit(object).outcome).to.equal("admitted");
      const errors = about(gateway.translation.diagnostics, object).filter(({ severity }) => severity === "error");
      expect(errors).to.have.lengthOf(1);
      expect(errors[0].field).to.satisfy((path) => path === field || path === `${field}.name`);
      expect(errors[0].message).to.match(fix);
      expect(JSON.stringify(about(gateway.translation.statuses, object)))
        .to.contain('"status":"False"')
        .and.contain(field);
      expect((await gateway.send({ path: `/${object.metadata.name}` })).status).to.equal(status);
    });
  }

  it("leave their neighbours serving, whatever port a backendRef names", async () => {
    expect((await gateway.send({ path: "/web" })).status).to.equal(200);
    expect(about(gateway.translation.diagnostics, noPods)).to.be.empty;
    expect((await gateway.send({ path: "/no-pods" })).status).to.equal(503);
  });

  it("put no secret in a message", () => {
    expect(JSON.stringify([gateway.translation.diagnostics, gateway.translation.statuses])).to.not.match(
      /hunter2|sk-one/,
    );
  });
});
