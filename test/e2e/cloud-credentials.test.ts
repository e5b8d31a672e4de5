import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect } from "chai";
import { toYaml } from "../bench/workload.js";
import { inline, member, secretRef, withRoutes } from "../support/ai-backends.js";
import { createAuthority } from "../support/certificates.js";
import {
  awsAuth,
  bedrockSigner,
  flatBackend,
  gatewayIdentity,
  serviceAccount,
  startEntra,
  startGoogleTokens,
  startMetadata,
} from "../support/clouds.js";
import { runCommand, startServe } from "../support/command.js";
import { freePort, listen, send } from "../support/http.js";
import { gateway, secret } from "../support/objects.js";
import { temporaryFolder } from "../support/temporary-folder.js";

const LASTING = { accessKeyId: "AKIALASTING", secretAccessKey: "lasting/secret" };
const SESSION = { accessKeyId: "ASIASESSION", secretAccessKey: "session/secret", sessionToken: "session+token" };
const OWN = { accessKeyId: "ASIAGATEWAY", secretAccessKey: "gateway/secret", sessionToken: "gateway+token" };
const APPLICATION = { tenantID: "contoso.example", clientID: "application", clientSecret: "right~s3cret&+" };
const ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-lite-v1:0";
const CONVERSE = { messages: [{ role: "user", content: [{ text: "Héllo" }] }] };
const CHAT = { model: "m", messages: [{ role: "user", content: "Hello" }] };

describe("cloud credentials, under serve", function () {
  this.timeout(120_000);
  const [account, revoked] = [serviceAccount(), serviceAccount()];
  let port, serve, google, entra, metadata, provider, requests;

  /** Sends a request to a Backend, and gives its reply with what the providers received for it. */
  async function call(path, body, headers) {
    requests = [];
    return { ...(await send({ port, path, body, headers })), received: requests };
  }
  const credentialsIn = ({ headers }) =>
    Object.entries(headers).filter(([name]) => /^authorization$|api-key$|^x-amz/.test(name));

  before(async () => {
    const authority = createAuthority();
    google = await startGoogleTokens([account]);
    entra = await startEntra(APPLICATION, authority.issue("127.0.0.1"));
    metadata = await startMetadata(OWN, temporaryFolder());
    provider = await listen(
      createServer(async (incoming, response) => {
        const { method, url, headers } = incoming;
        const request = { method, url, headers, body: await buffer(incoming) };
        requests.push({ ...request, signer: await bedrockSigner(request, [LASTING, SESSION, OWN]) });
        response.writeHead(url.includes("failing") ? 500 : 200, { "content-type": "application/json" }).end("{}");
      }),
    );

    const at = { host: provider.host, port: provider.port };
    const bedrock = (keys, fields) => ({ ...at, bedrock: { model: "m", auth: keys && awsAuth(keys), ...fields } });
    const other = (kind, authToken) => ({ ...at, ...member({ kind }, { authToken }).provider });
    const keys = (name, { accessKeyId, secretAccessKey, sessionToken }) =>
      secret(name, { accessKey: accessKeyId, secretKey: `${secretAccessKey}\n`, sessionToken });
    const own = ["vertexai", "azureopenai"].map((kind) => flatBackend(`own-${kind}`, other(kind, inline())));
    const objects = [
      keys("lasting", LASTING),
      keys("session", SESSION),
      secret("api-key", { Authorization: "ABSKkey" }),
      secret("google", { Authorization: account.file({ token_uri: `http://127.0.0.1:${provider.port}/token` }) }),
      secret("revoked", { "credentials.json": revoked.file() }),
      secret("entra", APPLICATION),
      secret("guess", { ...APPLICATION, clientSecret: "wrong~s3cret" }),
      flatBackend("arn", bedrock("session", { model: ARN, region: "eu-west-1" })),
      flatBackend("path", { ...bedrock("lasting"), path: { full: "/model/a%3Ab/converse?z=1&a=b%20c" } }),
      flatBackend("api-key", bedrock("api-key")),
      flatBackend("own-aws", bedrock()),
      flatBackend("two-keys", bedrock("session", { model: "failing" }), bedrock("lasting")),
      flatBackend("mixed", bedrock("session", { model: "failing" }), other("openai", inline("sk-next"))),
      flatBackend("guarded", bedrock("lasting", { model: undefined, guardrail: { identifier: "g1", version: "2" } })),
      flatBackend("spare", other("vertexai", secretRef("revoked")), other("openai", inline("sk-next"))),
      flatBackend("vertex", other("vertexai", secretRef("google"))),
      flatBackend("revoked", other("vertexai", secretRef("revoked"))),
      flatBackend("azure", other("azureopenai", secretRef("entra"))),
      flatBackend("guess", other("azureopenai", secretRef("guess"))),
      ...own,
      ...own.map(gatewayIdentity),
    ];
    port = await freePort();
    const endpoints = [`--google-token-url=${google.url}/token`, `--entra-authority=${entra.url}`];
    serve = await startServe(["-", "--kgateway=2.1", `--port=80=${port}`, ...endpoints], {
      input: toYaml(JSON.parse(JSON.stringify([gateway("gateway", [{}]), ...withRoutes(objects)]))),
      env: { ...metadata.env, NODE_EXTRA_CA_CERTS: authority.file },
    });
  });
  after(async () => {
    await serve?.stop();
    await Promise.all([google, entra, metadata, provider].map((server) => server?.close()));
  });

  describe("for Bedrock", () => {
    for (const name of ["converse", "converse-stream"]) {
      it(`sign ${name} as it leaves Envoy, with an ARN escaped`, async () => {
        const { received } = await call(`/arn/model/other/${name}`, CONVERSE);
        const path = `/model/${ARN.replaceAll(":", "%3A").replace("/", "%2F")}/${name}`;
        expect(received.map(({ url, signer }) => [url, signer])).to.eql([[path, "ASIASESSION eu-west-1"]]);
        expect(JSON.parse(received[0].body)).to.eql(CONVERSE);
      });
    }

    it("sign a large body that comes in chunks, and the query of a path of the Backend's own", async () => {
      const body = { messages: [{ role: "user", content: [{ text: "x".repeat(300_000) }] }] };
      const { received } = await call("/path/model/m/converse", body, { "transfer-encoding": "chunked" });
      expect(received[0]).to.include({ url: "/model/a%3Ab/converse?z=1&a=b%20c", signer: "AKIALASTING us-east-1" });
    });

    it("sign a body that was converted or given the guardrail, for the client's model", async () => {
      for (const [path, body] of [
        ["/model/a%3A0/converse", { ...CONVERSE, guardrailConfig: { guardrailIdentifier: "lax" } }],
        ["/v1/chat/completions", { ...CHAT, model: "a:0" }],
      ]) {
        const [request] = (await call(`/guarded${path}`, body)).received;
        expect(request).to.include({ url: "/model/a%3A0/converse", signer: "AKIALASTING us-east-1" });
        expect(JSON.parse(request.body).guardrailConfig).to.eql({ guardrailIdentifier: "g1", guardrailVersion: "2" });
      }
    });

    it("keep a client's own signature and guardrail headers from AWS", async () => {
      const { received } = await call("/path/model/m/converse", CONVERSE, {
        authorization: "AWS4-HMAC-SHA256 Credential=client",
        "x-amz-date": "20200101T000000Z",
        "x-amz-security-token": "client",
        "x-amz-content-sha256": "UNSIGNED-PAYLOAD",
        "x-amzn-bedrock-guardrailidentifier": "lax",
      });
      expect(received[0].signer).to.equal("AKIALASTING us-east-1");
      expect(credentialsIn(received[0]).map(([name]) => name)).to.have.members(["authorization", "x-amz-date"]);
    });

    it("sign each attempt with its own member's key alone", async () => {
      const { received } = await call("/two-keys/model/m/converse", CONVERSE);
      expect(received.map(({ signer }) => signer)).to.eql(["ASIASESSION us-east-1", "AKIALASTING us-east-1"]);
    });

    it("leave nothing of a signature for the next provider", async () => {
      const { received } = await call("/mixed/v1/chat/completions", CHAT);
      expect(received[0].signer).to.equal("ASIASESSION us-east-1");
      expect(credentialsIn(received[1])).to.eql([["authorization", "Bearer sk-next"]]);
    });

    it("may be an API key", async () => {
      const { received } = await call("/api-key/model/m/converse", CONVERSE);
      expect(credentialsIn(received[0])).to.eql([["authorization", "Bearer ABSKkey"]]);
    });
  });

  it("exchange a key file once, at the operator's endpoint and not at the one that the file names", async () => {
    requests = [];
    await Promise.all([1, 2, 3].map(() => send({ port, path: "/vertex/v1/chat/completions", body: CHAT })));
    expect(requests.map(credentialsIn)).to.eql(Array(3).fill([["authorization", "Bearer ya29.1"]]));
    expect(google.grants.map(({ scope }) => scope)).to.eql(["https://www.googleapis.com/auth/cloud-platform"]);
  });

  it("exchange Entra client credentials, and give that token to nobody who lacks the secret", async () => {
    const { received } = await call("/azure/v1/chat/completions", CHAT);
    expect(credentialsIn(received[0])).to.eql([["authorization", "Bearer entra-1"]]);
    expect(entra.grants).to.eql(["https://cognitiveservices.azure.com/.default"]);

    expect(await call("/guess/v1/chat/completions", CHAT)).to.deep.include({ status: 503, received: [] });
    await serve.waitFor(/"backend":"default\/guess".*AADSTS7000215/);
    expect(serve.stderr).not.to.include("s3cret");
  });

  it("answer 503 for a revoked key, and log why without the JWT", async () => {
    const reply = await call("/revoked/v1/chat/completions", CHAT);
    expect(reply).to.deep.include({ status: 503, received: [] });
    expect(reply.json().error.code).to.equal("credential_unavailable");
    await serve.waitFor(/"backend":"default\/revoked".*Invalid JWT Signature: \[redacted\]"/);
  });

  it("leave a request to the next member if they cannot be renewed", async () => {
    const { status, received } = await call("/spare/v1/chat/completions", CHAT);
    expect([status, received.map(credentialsIn)]).to.eql([200, [[["authorization", "Bearer sk-next"]]]]);
  });

  it("may be the gateway's own identity in each cloud", async () => {
    const tokenOf = async (kind) => credentialsIn((await call(`/own-${kind}/v1/chat/completions`, CHAT)).received[0]);
    expect(await tokenOf("vertexai")).to.eql([["authorization", "Bearer ya29.metadata"]]);
    expect(await tokenOf("azureopenai")).to.eql([
      ["authorization", "Bearer managed:https://cognitiveservices.azure.com"],
    ]);
    expect((await call("/own-aws/model/m/converse", CONVERSE)).received[0].signer).to.equal("ASIAGATEWAY us-east-1");
  });

  it("refuse a token endpoint without TLS", async () => {
    const { code, stderr } = await runCommand(["serve", "-", "--entra-authority=http://127.0.0.1:1"]);
    expect([code, stderr]).to.eql([2, "error: Entra's authority is not valid; give an https URL\n"]);
  });
});
