import { expect } from "chai";
import { createAuthority } from "../support/certificates.js";
import { DUMMY_AWS_KEYS } from "../support/envoy.js";
import { startGateway } from "../support/gateway.js";
import { startLambda } from "../support/lambda.js";
import { backend, routeTo, secret } from "../support/objects.js";

describe("Lambda Backends through Envoy", () => {
  const KEYS = { accessKeyId: "AKIDSECRET", secretAccessKey: "secret-from-the-secret", sessionToken: "session" };
  const auth = { type: "Secret", secretRef: { name: "aws" } };
  const authority = createAuthority();
  const handler = (payload) => ({
    status_code: 201,
    headers: { "x-function": "yes" },
    body: `got ${payload.length} bytes`,
  });
  let gateway;
  let lambda;
  let trusted;
  let untrusted;

  before(async () => {
    const keys = [KEYS, DUMMY_AWS_KEYS];
    lambda = await startLambda({ keys, handler });
    trusted = await startLambda({ keys, handler, tls: authority.issue("127.0.0.1") });
    untrusted = await startLambda({ keys, handler, tls: createAuthority("Another CA").issue("127.0.0.1") });
    const endpointURL = `http://127.0.0.1:${lambda.port}`;
    const aws = (name, settings, more = { auth }) =>
      backend(name, {
        type: "AWS",
        aws: { accountId: "123456789012", lambda: { functionName: "hello", endpointURL, ...settings }, ...more },
      });
    const backends = [
      aws("envelope"),
      aws("raw", { payloadTransformMode: "None", qualifier: "live" }, { auth, region: "cn-north-1" }),
      aws("async", { invocationMode: "Async" }),
      aws("chain", {}, {}),
      aws("wrong-key", {}, { auth: { type: "Secret", secretRef: { name: "wrong" } } }),
      aws("trusted", { endpointURL: `https://127.0.0.1:${trusted.port}` }),
      aws("untrusted", { endpointURL: `https://127.0.0.1:${untrusted.port}` }),
    ];
    const rewrite = { type: "URLRewrite", urlRewrite: { hostname: "other.example.com" } };
    const header = { type: "RequestHeaderModifier", requestHeaderModifier: { set: [{ name: "x-route", value: "r" }] } };
    const secrets = [
      secret("aws", { accessKey: `${KEYS.accessKeyId}\n`, secretKey: KEYS.secretAccessKey, sessionToken: "session" }),
      secret("wrong", { accessKey: KEYS.accessKeyId, secretKey: "something-else" }),
    ];
    const routes = backends.map((one) => routeTo(one, { filters: [rewrite, header] }));
    gateway = await startGateway([...backends, ...routes, ...secrets], { translate: { caFile: authority.file } });
  });
  after(() => Promise.all([gateway?.stop(), lambda?.close(), trusted?.close(), untrusted?.close()]));

  it("wraps the request in an envelope, signs it, and unwraps the answer", async () => {
    const headers = { host: "shop.example.com", authorization: "Bearer client" };
    const response = await gateway.send({ method: "PUT", path: "/envelope/7?x=1", headers, body: { a: 1 } });
    const { arn, payload, accessKeyId, headers: signed, signedHeaders } = lambda.invocations.at(-1);
    expect(arn).to.equal("arn:aws:lambda:us-east-1:123456789012:function:hello:$LATEST");
    expect(JSON.parse(payload)).to.include({ method: "PUT", raw_path: "/envelope/7?x=1", body: '{"a":1}' });
    expect(JSON.parse(payload).headers).to.include({ "x-route": "r", authorization: "Bearer client" });
    expect(accessKeyId).to.equal(KEYS.accessKeyId);
    expect(signed).to.include({ host: `127.0.0.1:${lambda.port}`, "x-amz-security-token": "session" });
    expect(signedHeaders).to.include("host");
    expect(response).to.include({ status: 201, text: `got ${payload.length} bytes` });
    expect(response.headers["x-function"]).to.equal("yes");
  });

  it("passes the payload as it is, in the region's partition", async () => {
    const response = await gateway.send({ path: "/raw", body: '{ "a": 1 }' });
    const arn = "arn:aws-cn:lambda:cn-north-1:123456789012:function:hello:live";
    expect(lambda.invocations.at(-1)).to.include({ arn, region: "cn-north-1", payload: '{ "a": 1 }' });
    expect(response.json()).to.eql(handler('{ "a": 1 }'));
  });

  it("signs a request that has no body", async () => {
    expect((await gateway.send({ path: "/raw" })).status).to.equal(200);
    expect((await gateway.send({ path: "/envelope" })).status).to.equal(201);
  });

  it("takes a body as large as Lambda does, and no larger", async () => {
    const body = (mebibytes) => "x".repeat(mebibytes * 2 ** 20);
    expect((await gateway.send({ path: "/raw", body: body(5) })).json().body).to.equal(`got ${5 * 2 ** 20} bytes`);
    expect((await gateway.send({ path: "/raw", body: body(7) }).catch(() => ({ status: 413 }))).status).to.equal(413);
  });

  it("does not wait for an Async function", async () => {
    expect((await gateway.send({ path: "/async", body: {} })).status).to.equal(202);
  });

  it("uses Envoy's own credentials if the Backend has none", async () => {
    expect((await gateway.send({ path: "/chain", body: {} })).status).to.equal(201);
    expect(lambda.invocations.at(-1).accessKeyId).to.equal(DUMMY_AWS_KEYS.accessKeyId);
  });

  it("is refused with a wrong secret key", async () => {
    expect((await gateway.send({ path: "/wrong-key", body: {} })).status).to.equal(403);
  });

  it("verifies the endpoint's certificate", async () => {
    expect((await gateway.send({ path: "/trusted", body: {} })).status).to.equal(201);
    expect((await gateway.send({ path: "/untrusted", body: {} })).status).to.equal(503);
    expect(untrusted.invocations).to.be.empty;
  });
});
