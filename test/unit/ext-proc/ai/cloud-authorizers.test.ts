import { expect } from "chai";
import { createAuthorizers } from "../../../../lib/ext-proc/ai/authorizer.js";
import { decodeProcessorSettings } from "../../../../lib/ext-proc/index.js";
import { encodeProcessorSettings, translate } from "../../../../lib/index.js";
import { aiBackend, member, secretRef } from "../../../support/ai-backends.js";
import { serviceAccount, startGoogleTokens } from "../../../support/clouds.js";
import { secret } from "../../../support/objects.js";

describe("the tokens of service accounts", () => {
  const [first, second] = [serviceAccount(), serviceAccount()];
  let google;
  beforeEach(async () => {
    google = await startGoogleTokens([first, second]);
  });
  afterEach(() => google.close());

  const create = (options) => createAuthorizers({ tokenEndpoints: { google: google.url }, ...options });

  function settingsOf(account, kinds = ["vertexai"], overrides = {}) {
    const backends = kinds.map((kind, index) =>
      aiBackend(`b${index}`, member({ kind }, { authToken: secretRef("key") }, overrides)),
    );
    return translate([...backends, secret("key", { "key.json": account.file() })]).processor;
  }
  const headersOf = async (authorizers, one) => (await authorizers.forAttempt(one, {}, {})).authorize({ headers: {} });

  async function tokensAfterUpdate(authorizers, { providers }) {
    authorizers.update(providers);
    const tokens = [];
    for (const one of providers) tokens.push((await headersOf(authorizers, one)).authorization.replace("Bearer ", ""));
    return tokens;
  }

  it("are shared by members with the same key and scopes, and outlast an update", async () => {
    const authorizers = create();
    const settings = () => settingsOf(first, ["vertexai", "vertexai", "gemini"]);
    expect(await tokensAfterUpdate(authorizers, settings())).to.eql(["ya29.1", "ya29.1", "ya29.2"]);
    expect(await tokensAfterUpdate(authorizers, settings())).to.eql(["ya29.1", "ya29.1", "ya29.2"]);
    expect(google.grants[1].scope).to.include("generative-language");
  });

  it("follow a rotated Secret, and are forgotten but by the member that was replaced", async () => {
    const authorizers = create();
    const replaced = settingsOf(first);
    expect(await tokensAfterUpdate(authorizers, replaced)).to.eql(["ya29.1"]);
    expect(await tokensAfterUpdate(authorizers, settingsOf(second))).to.eql(["ya29.2"]);
    expect(await headersOf(authorizers, replaced.providers[0])).to.eql({ authorization: "Bearer ya29.1" });
    expect(await tokensAfterUpdate(authorizers, settingsOf(first))).to.eql(["ya29.3"]);
  });

  it("go in the header that the member names", async () => {
    const [one] = settingsOf(first, ["gemini"], { authHeaderOverride: { headerName: "x-token" } }).providers;
    expect(await headersOf(create(), one)).to.eql({ "x-token": "Bearer ya29.1" });
  });

  it("can be had from settings that were sent as text, whose version an earlier processor refuses", async () => {
    const text = encodeProcessorSettings(settingsOf(first));
    expect(JSON.parse(text).version).to.equal(2);
    expect(await tokensAfterUpdate(create(), decodeProcessorSettings(text))).to.eql(["ya29.1"]);
  });

  it("are unavailable while the endpoint is silent, which is logged once", async () => {
    google.gate = new Promise(() => {});
    const logged = [];
    const authorizers = create({ renewalTimeoutMs: 20, logger: { error: (fields) => logged.push(fields) } });
    const [one] = settingsOf(first).providers;
    for (const _ of [1, 2]) {
      expect(await headersOf(authorizers, one).catch(({ reason }) => reason)).to.equal("credential_unavailable");
    }
    const reason = "no answer came within 20 ms";
    expect(logged).to.eql([{ backend: "default/b0", cloud: "Google", identity: "the Backend's", reason }]);
  });

  it("need an endpoint with TLS or on loopback, and a timeout below Envoy's", () => {
    for (const url of ["http://tokens.example", "file:///token", "tokens"]) {
      expect(() => create({ tokenEndpoints: { google: url } })).to.throw(RangeError, /https URL/);
    }
    expect(() => create({ renewalTimeoutMs: 30_000 })).to.throw(RangeError, /1 to 25000/);
  });
});
