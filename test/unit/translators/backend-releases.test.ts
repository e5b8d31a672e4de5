import { expect } from "chai";
import { serialize, translate, validate } from "../../../lib/index.js";
import { aiBackend, inline, member } from "../../support/ai-backends.js";
import { backend, gateway, routeTo, staticBackend, tlsPolicy } from "../../support/objects.js";

describe("the Backends of kgateway's releases", () => {
  const run = (objects, options) => translate(objects, { kgateway: "any", ...options });
  const textOf = (...objects) => serialize(run(objects), { format: "json", showSecrets: true });
  const linesOf = (diagnostics) => diagnostics.map(({ code, field }) => `${code} ${field}`);
  const problemsOf = (spec, others = [], options = {}) =>
    linesOf(run([backend("b", spec), ...others], options).diagnostics.filter(({ object }) => object.name === "b"));
  const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
  const ip = (index) => `10.0.${index >> 8}.${index & 255}`;

  const accountId = "123456789012";
  const lambda = { functionName: "f", accountId };
  const withRole = (name) => ({
    aws: { lambda, auth: { type: "AssumeRole", assumeRole: { roleArn: `arn:aws:iam::${accountId}:role/${name}` } } },
  });
  const openai = { authToken: inline("token") };
  const providerGroups = (pools) => ({
    ai: {
      priorityGroups: pools.map((pool) => ({ providers: pool.map((one, index) => ({ name: `p${index}`, ...one })) })),
    },
  });
  const groups = (...lists) => ({
    priorityGroups: lists.map((names) => ({ backendRefs: names.map((name) => ({ name })) })),
  });

  describe("translate as the default shape does", () => {
    const hosts = [{ host: "a.example", port: 443 }];
    const flat = { openai, ...hosts[0], path: { full: "/chat" }, authHeader: { headerName: "x-key" } };
    const nested = member(hosts[0], openai, {
      pathOverride: { fullPath: "/chat" },
      authHeaderOverride: { headerName: "x-key" },
    });
    const pairs = {
      "Static with no type": [{ static: { hosts } }, { type: "Static", static: { hosts } }],
      "a proxy with no type": [{ dynamicForwardProxy: {} }, { type: "DynamicForwardProxy", dynamicForwardProxy: {} }],
      "lambda.accountId": [{ aws: { lambda } }, { type: "AWS", aws: { accountId, lambda: { functionName: "f" } } }],
      "2.1's llm": [{ ai: { llm: flat } }, aiBackend("b", nested).spec],
      "2.1's priorityGroups": [
        providerGroups([[flat, { openai }], [flat]]),
        aiBackend("b", [[nested, member({}, openai)], [nested]]).spec,
      ],
    };
    for (const [title, [spec, usual]] of Object.entries(pairs)) {
      it(title, () => {
        const expected = translate([backend("b", usual)]);
        const { clusters, processor, diagnostics } = run([backend("b", spec)]);
        expect(diagnostics).to.eql([]);
        expect([clusters, processor]).to.eql([expected.clusters, expected.processor]);
      });
    }
  });

  describe("name the field as it was written", () => {
    const vertexai = { ...member({ kind: "vertexai", token: "t" }).provider.vertexai, modelPath: "predict" };
    const cases = [
      ["Unsupported spec.mcp", { mcp: { targets: [{ name: "a", static: { host: "a", port: 80 } }] } }],
      ["Unsupported spec.aws.ec2", { aws: { ec2: {} } }],
      ["InvalidValue spec.ai.llm.bedrock.region", { ai: { llm: { bedrock: { region: "-" } } } }],
      [
        "InvalidValue spec.ai.priorityGroups[0].providers[1].bedrock.model",
        providerGroups([[{ openai }, { bedrock: { model: ".." } }]]),
      ],
      ["MissingField spec.static.hosts", { static: {} }],
      ["MissingField spec.ai.priorityGroups[0].providers", { ai: { priorityGroups: [{}] } }],
      [
        "MissingField spec.ai.llm.openai.authToken.secretRef",
        { ai: { llm: { openai: { authToken: { kind: "SecretRef" } } } } },
      ],
      ["InvalidValue spec.static.hosts[0].port", { static: { hosts: [{ host: "a", port: 65536 }] } }],
      ["InvalidValue spec.ai.llm.port", { ai: { llm: { openai, host: "a", port: 0 } } }],
      ["InvalidValue spec.ai.llm.host", { ai: { llm: { openai, host: "https://a", port: 443 } } }],
      ["InvalidValue spec.ai.llm.path.full", { ai: { llm: { openai, path: { full: "chat" } } } }],
      [
        "InvalidValue spec.ai.llm.authHeader.headerName",
        { ai: { llm: { openai, authHeader: { headerName: "Host" } } } },
      ],
      ["PlaintextCredential spec.ai.llm.port", { ai: { llm: { openai, host: "a", port: 80 } } }],
      ["IgnoredField spec.ai.llm.vertexai.modelPath", { ai: { llm: { vertexai, path: { full: "/a" } } } }],
      ["InvalidValue spec.aws.auth.assumeRole.roleArn", withRole("a&ExternalId=b")],
      ["InvalidValue spec.gcp.host", { gcp: { host: 'a")' } }],
      ["InvalidValue spec.gcp.audience", { gcp: { host: "a", audience: "a&format=full" } }],
    ];
    for (const [problem, spec] of cases) it(problem, () => expect(problemsOf(spec)).to.eql([problem]));
  });

  it("prefer lambda.accountId, and say so", () => {
    const spec = { aws: { accountId: "999999999999", lambda } };
    expect(problemsOf(spec)).to.eql(["IgnoredField spec.aws.accountId"]);
    expect(textOf(backend("b", spec))).to.contain(`:${accountId}:function:f:$LATEST`);
  });

  it("warn of a route's change to a header that they set", () => {
    const specs = [
      ["x-key", providerGroups([[{ openai, authHeader: { headerName: "X-Key" } }]])],
      ["authorization", { gcp: { host: "a" } }],
    ];
    for (const [name, spec] of specs) {
      const filters = [{ type: "RequestHeaderModifier", requestHeaderModifier: { set: [{ name, value: "v" }] } }];
      const { diagnostics } = run([backend("b", spec), gateway("gateway", [{}]), routeTo(backend("b"), { filters })]);
      expect(
        diagnostics.map(({ code }) => code),
        name,
      ).to.eql(["IneffectiveFilter"]);
    }
  });

  it("borrow each of the gateway's identities only in the namespaces listed for it", () => {
    const problems = (options) =>
      [withRole("r"), { gcp: { host: "a" } }].flatMap((spec) =>
        problemsOf(spec, [], { untrustedBackends: true, ...options }),
      );
    expect(problems({ awsIdentityNamespaces: ["default"], gcpIdentityNamespaces: ["other"] })).to.eql([
      "InvalidValue spec.gcp",
    ]);
    expect(problems({ gcpIdentityNamespaces: ["default"] })).to.eql(["InvalidValue spec.aws.auth.type"]);
  });

  it("put a GCP service behind the address guard, but not the metadata server", () => {
    const translation = run([backend("b", { gcp: { host: "a" } })], {
      untrustedBackends: true,
      gcpIdentityNamespaces: ["default"],
    });
    const { clusters } = JSON.parse(serialize(translation, { format: "json" }));
    const guarded = clusters.map((cluster) => [cluster.name, JSON.stringify(cluster).includes("upstream_rbac")]);
    expect(Object.fromEntries(guarded)).to.eql({ backend_default_b_0: true, gcp_authn: false });
  });

  describe("with 32 providers in a group", () => {
    const atAddresses = (count) => {
      const providers = times(count, (index) => ({ openai, host: ip(index), port: 443 }));
      return providerGroups(times(Math.ceil(count / 32), (group) => providers.slice(32 * group, 32 * (group + 1))));
    };

    it("look through the whole group for an untried one", () => {
      expect(textOf(backend("b", atAddresses(32)))).to.match(/"host_?[sS]election\w+": "32"/);
    });

    it("take 400 TLS contexts, and no more", () => {
      expect(problemsOf(atAddresses(400))).to.eql([]);
      expect(problemsOf(atAddresses(401))).to.eql(["TooLarge spec.ai"]);
    });
  });

  describe("with priority groups", () => {
    const FIRST = "spec.priorityGroups[0].backendRefs[0].name";
    const at = (name, port, more) => staticBackend(name, { host: `${name}.example`, port }, more);

    it("refuse a member that is absent, invalid or not Static", () => {
      expect(problemsOf(groups(["m"]))).to.eql([`ReferenceNotFound ${FIRST}`]);
      expect(problemsOf(groups(["m"]), [at("m", 0)])).to.eql([`InvalidValue ${FIRST}`]);
      expect(problemsOf(groups(["m"]), [backend("m", { gcp: { host: "a" } })])).to.eql([`InvalidReference ${FIRST}`]);
    });

    it("refuse references that would loop, in validate too", () => {
      const objects = [backend("a", groups(["b"])), backend("b", groups(["a"])), backend("c", groups(["c"]))];
      const expected = times(3, () => `InvalidReference ${FIRST}`);
      expect(linesOf(run(objects).diagnostics)).to.eql(expected);
      const { resources } = validate(objects, { kgateway: "2.4" });
      expect(linesOf(resources.flatMap(({ diagnostics }) => diagnostics))).to.eql(expected);
    });

    it("refuse members of different protocols", () => {
      const members = [at("m", 80), at("n", 80, { appProtocol: "grpc" })];
      expect(problemsOf(groups(["m"], ["n"]), members)).to.eql([
        "InvalidReference spec.priorityGroups[1].backendRefs[0].name",
      ]);
    });

    it("count the hosts and TLS contexts of all members together", () => {
      const members = (count, port) =>
        ["m", "n"].map((name, half) =>
          staticBackend(
            name,
            times(count, (index) => ({ host: ip(half * count + index), port })),
          ),
        );
      for (const [limit, port] of [
        [500, 80],
        [128, 443],
      ]) {
        expect(problemsOf(groups(["m"], ["n"]), members(limit, port))).to.eql([]);
        expect(problemsOf(groups(["m"], ["n"]), members(limit + 1, port))).to.eql(["TooLarge spec.priorityGroups"]);
      }
    });

    it("give their TLS policy to the members that have none", () => {
      const policies = ["b", "m"].map((name) =>
        tlsPolicy(name, name, { hostname: `for-${name}.example`, wellKnownCACertificates: "System" }),
      );
      const { clusters } = JSON.parse(
        textOf(backend("b", groups(["m"], ["n"])), at("m", 80), at("n", 80), ...policies),
      );
      const names = JSON.stringify(clusters[0]).match(/(?<="sni":")[^"]+/g);
      expect(names).to.eql(["for-m.example", "for-b.example"]);
    });
  });
});
