import { expect } from "chai";
import fc from "fast-check";
import { planAttempt } from "../../../lib/ext-proc/ai/attempt.js";
import { createAuthorizers } from "../../../lib/ext-proc/ai/authorizer.js";
import { readClientRequest } from "../../../lib/ext-proc/ai/client-request.js";
import { translate } from "../../../translators/translate.js";
import { aiBackend, inline, member, PROVIDER_KINDS, secretRef, tokenSecret } from "../../support/ai-backends.js";
import { testAuthority, validateTranslation } from "../../support/goldens.js";

const odd = fc.oneof(
  fc.string({ unit: fc.constantFrom(..."a-./:?%#@ \n\0é{", "\ud800"), minLength: 1, maxLength: 4 }),
  fc.string({ unit: "binary", minLength: 1 }),
);
const mostly = (...usual) => fc.oneof({ weight: 8, arbitrary: fc.constantFrom(...usual) }, odd);
const some = (fields) => fc.record(fields, { requiredKeys: [] });

const authToken = fc.oneof(mostly("t", "").map(inline), fc.constant(secretRef("key")));
const FIELDS = {
  openai: { model: mostly("m", "") },
  anthropic: { model: mostly("m"), apiVersion: mostly("1", "") },
  azureopenai: { endpoint: mostly("a.example"), deploymentName: mostly("d"), apiVersion: mostly("v1", "2024") },
  gemini: { model: mostly("m", "models/", ""), apiVersion: mostly("v1", "") },
  vertexai: { model: mostly("m"), projectId: mostly("a.com:p"), location: mostly("eu"), modelPath: mostly("predict") },
};
const overrides = some({
  hostOverride: fc.record({
    host: mostly("a.example", "192.0.2.1", "::1"),
    port: fc.constantFrom(80, 443),
    insecureSkipVerify: fc.boolean(),
  }),
  pathOverride: fc.record({ fullPath: mostly("/", "/a?b=%20") }),
  authHeaderOverride: some({ headerName: mostly("X-Key", "%"), prefix: mostly("", "%A% ") }),
});
const anyMember = fc.oneof(
  ...PROVIDER_KINDS.map((kind) =>
    fc.tuple(some({ ...FIELDS[kind], authToken }), overrides).map((parts) => member({ kind }, ...parts)),
  ),
);
const listOf = (item) => fc.array(item, { minLength: 1, maxLength: 3 });

describe("the config of AI Backends", () => {
  it("is accepted by Envoy, and addresses legal requests, for whatever resolves", async () => {
    const specs = fc.sample(fc.oneof(anyMember, listOf(listOf(anyMember))), { seed: 1, numRuns: 300 });
    const backends = specs.map((members, index) => aiBackend(`b${index}`, members));
    const translation = translate([...backends, tokenSecret("key", "t")], { caFile: testAuthority().file });
    expect(translation.diagnostics.map(({ code }) => code))
      .to.include("InvalidValue")
      .and.not.include("PluginFailure");
    expect(translation.clusters.length).to.be.above(100);
    await validateTranslation(translation);

    const headers = Object.entries({ ":method": "POST", ":path": "/" }).map(([key, value]) => ({ key, value }));
    for (const provider of translation.processor.providers) {
      const plan = await planAttempt(provider, readClientRequest({ headers: { headers } }), createAuthorizers());
      const { setHeaders } = await plan.address(Buffer.from('{"model":"m"}'));
      expect(setHeaders[":path"]).to.match(/^\/[!-~]*$/);
      expect(Object.values(setHeaders).join()).not.to.match(/[\0\r\n]/);
    }
  });

  it("is accepted by Envoy for 20 priorities of 20 members", async () => {
    const twenty = (make) => Array.from({ length: 20 }, (_, index) => make(index));
    const pools = twenty((priority) => twenty((index) => member({ host: `m${priority}-${index}.example`, port: 443 })));
    const translation = translate([aiBackend("largest", pools)], { caFile: testAuthority().file });
    expect(translation.processor.providers).to.have.length(400);
    await validateTranslation(translation);
  });
});
