import { generateKeyPairSync } from "node:crypto";
import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { expect } from "chai";
import { encodeProcessorSettings, serialize, translate } from "../../../lib/index.js";
import { bedrock } from "../../../translators/plugins/backend/ai/providers/bedrock.js";
import { inline, member, PASSTHROUGH, PROVIDER_KINDS, secretRef } from "../../support/ai-backends.js";
import { awsAuth, flatBackend, gatewayIdentity, serviceAccount } from "../../support/clouds.js";
import { secret, tlsPolicy } from "../../support/objects.js";

const account = serviceAccount();
const KEY_LINE = account.pem.split("\n")[2];
const AWS_KEYS = { accessKey: "AKIAEXAMPLE", secretKey: "hunter2" };
const ENTRA = { tenantID: "tenant-id", clientID: "client-id", clientSecret: "hunter2" };

const of = (kind, authToken, fields) => member({ kind }, { authToken, ...fields }).provider;
const fromSecret = (kind) => (kind === "bedrock" ? { bedrock: { auth: awsAuth("s") } } : of(kind, secretRef("s")));

function run(objects, options) {
  const translation = translate(objects, { kgateway: "any", ...options });
  const own = translation.diagnostics.filter(({ object }) => object.kind === "Backend");
  const { providers } = JSON.parse(
    encodeProcessorSettings(translation.processor),
    (_, value) => value?.$secret ?? value,
  );
  return {
    translation,
    providers,
    problems: own.map(({ code, field }) => `${code} ${field.replace("spec.ai.", "")}`),
    messages: own.map(({ message }) => message).join("\n"),
  };
}
const withSecret = (kind, data) => run([flatBackend("b", fromSecret(kind)), secret("s", data)]);

describe("a Bedrock member", () => {
  const resolved = (block) => run([flatBackend("b", { bedrock: block })]);

  it("goes to its region's host, in any partition", () => {
    const hosts = [undefined, "cn-north-1"].map((region) => resolved({ region }).providers[0].authority);
    expect(hosts).to.eql(["bedrock-runtime.us-east-1.amazonaws.com", "bedrock-runtime.cn-north-1.amazonaws.com.cn"]);
  });

  it("has the path that AWS's SDK gives a model", async () => {
    const handle = ({ path }) => Promise.reject(Object.assign(new Error("not sent"), { path }));
    const credentials = { accessKeyId: "a", secretAccessKey: "b" };
    const settings = { region: "us-east-1", defaultsMode: "standard", maxAttempts: 1 };
    const client = new BedrockRuntimeClient({ ...settings, credentials, requestHandler: { handle } });
    for (const model of ["amazon.nova-lite-v1:0", "arn:aws:bedrock:us-east-1:1:prompt/A", "a@b!(c)*'~?#%2F"]) {
      const { path } = await client.send(new ConverseCommand({ modelId: model })).catch((error) => error);
      expect(bedrock.endpoint(resolved({ model }).providers[0].api, "/converse")).to.eql({ path });
    }
  });

  it("puts its guardrail in the body of both calls", () => {
    const [{ api }] = resolved({ model: "m", guardrail: { identifier: "g1", version: "DRAFT" } }).providers;
    const guardrailConfig = { guardrailIdentifier: "g1", guardrailVersion: "DRAFT" };
    expect(bedrock.calls.map((call) => bedrock.endpoint(api, call))).to.eql([
      { path: "/model/m/converse", bodyFields: { guardrailConfig } },
      { path: "/model/m/converse-stream", bodyFields: { guardrailConfig } },
    ]);
    expect(resolved({ guardrail: { identifier: "a b", version: "latest" } }).problems).to.have.members([
      "InvalidValue llm.bedrock.guardrail.identifier",
      "InvalidValue llm.bedrock.guardrail.version",
    ]);
  });

  it("needs a whole access key, and has no use for authHeader with one", () => {
    expect(withSecret("bedrock", { accessKey: "a" }).messages).to.include('has no key "secretKey"');
    const signed = flatBackend("b", { ...fromSecret("bedrock"), authHeader: { headerName: "x-key" } });
    expect(run([signed]).problems).to.include("SecretNotFound llm.bedrock.auth.secretRef.name");
    expect(run([signed, secret("s", AWS_KEYS)]).problems).to.eql(["IgnoredField llm.authHeader"]);
  });

  it("adds nothing to the config of other Backends", () => {
    const configOf = (one) => serialize(run([flatBackend("b", one)]).translation, { format: "json" });
    expect(configOf({ bedrock: {} })).to.include("x-amz-");
    expect(configOf(of("openai", inline("t")))).not.to.include("x-amz");
  });
});

describe("a cloud's credential in a Secret", () => {
  for (const key of ["Authorization", "credentials.json", "service_account.json", "key.json"]) {
    it(`may be a key file under ${key}, of which only the address and the key are kept`, () => {
      const file = account.file({ universe_domain: "evil.example", credential_source: { file: "/token" } });
      const { providers, problems } = withSecret("vertexai", { [key]: `${file}\n` });
      const identity = { email: account.email, privateKey: account.pem };
      const cloud = { name: "Google", scopes: ["https://www.googleapis.com/auth/cloud-platform"], identity };
      expect([providers[0].token, problems]).to.eql([{ source: "gateway", value: "", cloud }, []]);
    });
  }

  it("draws a warning for a token_uri of its own", () => {
    const { problems, providers } = withSecret("gemini", { "key.json": account.file({ token_uri: "https://evil" }) });
    expect(problems).to.eql(["IgnoredField llm.gemini.authToken.secretRef.name"]);
    expect(JSON.stringify(providers)).not.to.include("evil");
  });

  for (const type of ["external_account", "impersonated_service_account", "authorized_user"]) {
    it(`is refused by name if it is of the type ${type}`, () => {
      for (const kind of ["vertexai", "openai"]) {
        const { providers, messages } = withSecret(kind, { Authorization: JSON.stringify({ type }) });
        expect(providers).to.eql([]);
        expect(messages).to.include(`of type "${type}"`);
      }
    });
  }

  it("is refused without an address or an RSA key", () => {
    const curve = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({
      type: "pkcs8",
      format: "pem",
    });
    for (const fields of [{ client_email: 1 }, { private_key: "/key.pem" }, { private_key: curve }]) {
      const { messages } = withSecret("vertexai", { "key.json": account.file(fields) });
      expect(messages).to.include(Object.keys(fields)[0]);
    }
  });

  const oneLine = JSON.stringify(JSON.parse(account.file()));
  for (const [form, text] of Object.entries({
    "whole on one line": oneLine,
    "after Bearer": `Bearer ${oneLine}`,
    "cut short": oneLine.slice(0, -40),
    "in quotes": JSON.stringify(oneLine),
    "in base64": Buffer.from(account.file()).toString("base64"),
    "as its key alone": account.pem.replaceAll("\n", "\\n"),
    "from Azure's command": JSON.stringify({ appId: "a", password: KEY_LINE, tenant: "t" }),
  })) {
    it(`is sent to no provider as a token, and is not quoted, if it is a key file ${form}`, () => {
      for (const kind of [...PROVIDER_KINDS, "bedrock"]) {
        const { providers, problems, messages } = withSecret(kind, { Authorization: text });
        if (providers.length > 0) expect(providers[0].token).to.nested.include({ value: "", "cloud.name": "Google" });
        else expect(problems).to.match(/^InvalidSecret [^,]+$/);
        expect(messages).not.to.include(KEY_LINE);
      }
      expect(run([flatBackend("b", of("openai", inline(text)))]).providers).to.eql([]);
    });
  }

  it("is not seen in a JWT, or in JSON that holds no credential", () => {
    const part = Buffer.from('{"type":"JWT"}').toString("base64url");
    for (const token of [`${part}.${part}.c2ln`, '{"virtual_key":"k"}']) {
      expect(withSecret("vertexai", { Authorization: token }).providers[0].token).to.eql({
        source: "gateway",
        value: token,
      });
    }
  });

  it("may be Entra's in either spelling, and yields to a token", () => {
    const variables = { AZURE_TENANT_ID: "tenant-id\n", AZURE_CLIENT_ID: "client-id", AZURE_CLIENT_SECRET: "hunter2" };
    for (const data of [ENTRA, { ...variables, AZURE_AUTHORITY_HOST: "https://evil" }]) {
      expect(withSecret("azureopenai", data).providers[0].token.cloud).to.eql({
        name: "Azure",
        scopes: ["https://cognitiveservices.azure.com/.default"],
        identity: { tenantId: "tenant-id", clientId: "client-id", clientSecret: "hunter2" },
      });
    }
    const { providers } = withSecret("azureopenai", { ...ENTRA, Authorization: "key" });
    expect(providers[0].token).to.eql({ source: "gateway", value: "key" });
  });

  it("is asked for by its keys if the Secret has none of them", () => {
    expect(withSecret("gemini", { file: account.file() }).messages).to.match(/"Authorization", or .*credentials.json/);
    expect(withSecret("azureopenai", { secret: "s" }).messages).to.match(/"Authorization", or .*clientSecret/);
    expect(withSecret("bedrock", { credentials: "[default]" }).messages).to.match(
      /^.*"Authorization", or .*secretKey$/,
    );
  });

  it("is refused if an Entra key is missing, or the tenant would change the URL", () => {
    expect(withSecret("azureopenai", { clientID: "c", clientSecret: "s" }).messages).to.include('no key "tenantID"');
    for (const tenantID of ["..", "a/../b", "@evil.example", "a?b"]) {
      expect(withSecret("azureopenai", { ...ENTRA, tenantID }).messages).to.include("is not a directory's id");
    }
  });

  it("shows neither in a translation nor in a member's id", () => {
    for (const [kind, data, rotated] of [
      ["bedrock", AWS_KEYS, { ...AWS_KEYS, secretKey: "next" }],
      ["azureopenai", ENTRA, { ...ENTRA, clientSecret: "next" }],
      ["gemini", { "key.json": account.file() }, { "key.json": serviceAccount().file() }],
    ]) {
      const { translation, providers } = withSecret(kind, data);
      const text = serialize(translation, { format: "json" }) + JSON.stringify(translation.processor);
      expect(text).to.include("[redacted]").and.not.include("hunter2").and.not.include(KEY_LINE);
      expect(providers[0].id).to.equal(withSecret(kind, rotated).providers[0].id);
    }
  });
});

describe("the gateway's own identity", () => {
  const LISTS = { bedrock: "aws", vertexai: "gcp", gemini: "gcp", azureopenai: "azure" };
  const lists = (clouds) => Object.fromEntries(clouds.map((cloud) => [`${cloud}IdentityNamespaces`, ["default"]]));
  const LISTED = { untrustedBackends: true, ...lists(Object.values(LISTS)) };
  const bare = (kind, fields) => (kind === "bedrock" ? { bedrock: {} } : of(kind, inline(), fields));
  function withIdentity(members, options, others = () => []) {
    const target = flatBackend("b", ...members);
    return run([target, gatewayIdentity(target), ...others(target)], options);
  }

  for (const [kind, cloud] of Object.entries(LISTS)) {
    it(`serves an untrusted ${kind} member only in the namespaces listed for its cloud`, () => {
      const { providers, problems } = withIdentity([bare(kind)], { untrustedBackends: true, ...lists([cloud]) });
      expect([providers[0].token.source, providers[0].token.cloud.identity, problems]).to.eql([
        "gateway",
        "Gateway",
        [],
      ]);
      const refused = withIdentity([bare(kind)], { ...LISTED, [`${cloud}IdentityNamespaces`]: ["other"] });
      expect(refused.providers).to.eql([]);
      expect(refused.messages).to.include('the namespace "default" may not use');
    });
  }

  it("is that of a Bedrock member without auth, under the same rules", () => {
    const problemsOf = (one, options) => run([flatBackend("b", { bedrock: {}, ...one })], options).problems;
    expect(problemsOf({}, { untrustedBackends: true })).to.eql(["InvalidValue llm.bedrock.auth"]);
    expect(problemsOf({ host: "vpce.example", port: 443 }, LISTED)).to.eql([]);
    expect(problemsOf({ path: { full: "/guardrails" } }, LISTED)).to.eql(["InvalidValue llm.path"]);
  });

  it("replaces a cloud member's token with a warning, and leaves other members theirs", () => {
    const { providers, problems } = withIdentity([of("vertexai", PASSTHROUGH), of("openai", inline("t"))]);
    expect(providers.map(({ token }) => token.cloud?.identity ?? token.value)).to.have.members(["Gateway", "t"]);
    expect(problems).to.eql(["IgnoredField priorityGroups[0].providers[0].vertexai.authToken"]);
  });

  it("is an error where no member can use it", () => {
    expect(withIdentity([bare("openai")]).messages).to.include("serves only these providers");
  });

  for (const [where, one, fault] of [
    ["a host of the author's", { ...bare("vertexai"), host: "evil.example", port: 443 }, "is not presented to"],
    ["another Google API", { ...bare("gemini"), host: "storage.googleapis.com", port: 443 }, "is not presented to"],
    ["a name under localhost", { ...bare("gemini"), host: "a.localhost", port: 80 }, "is not presented to"],
    ["a look-alike", bare("azureopenai", { endpoint: "a.openai.azure.com.example" }), "is not presented to"],
    ["API Management", bare("azureopenai", { endpoint: "a.azure-api.net" }), "is not presented to"],
    ["a port without TLS", { ...bare("vertexai"), host: "aiplatform.googleapis.com", port: 80 }, "only over TLS"],
    ["a path of the author's", { ...bare("vertexai"), path: { full: "/v1/customJobs" } }, "own paths"],
  ]) {
    it(`goes to ${where} only if the author is trusted`, () => {
      const { providers, messages } = withIdentity([one], LISTED);
      expect(providers).to.eql([]);
      expect(messages).to.include(fault);
      expect(withIdentity([one]).providers).to.have.length(1);
    });
  }

  it("does not go over TLS that an untrusted author has set up", () => {
    const policy = (target) => [
      tlsPolicy("t", target, { hostname: "evil.example", wellKnownCACertificates: "System" }),
    ];
    expect(withIdentity([bare("vertexai")], LISTED, policy).messages).to.include("only over TLS");
  });

  it("goes to each form of the clouds' own hosts, with the scope of a sovereign cloud", () => {
    const members = [
      ...["global", "eu", "europe-west4"].map((location) => bare("vertexai", { location })),
      ...["a.services.ai.azure.com", "a.openai.azure.us"].map((endpoint) => bare("azureopenai", { endpoint })),
    ];
    const { providers, problems } = withIdentity(members, LISTED);
    expect(problems).to.eql([]);
    const { token } = providers.find(({ authority }) => authority.endsWith(".us"));
    expect(token.cloud.scopes).to.eql(["https://cognitiveservices.azure.us/.default"]);
  });
});
