// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux's variables.
import { join } from "node:path";
import { expect } from "chai";
import { dump } from "js-yaml";
import { loadManifests, translate, validate } from "../../../lib/index.js";
import { treeOf, validateFolder } from "../../support/trees.js";

const GATEWAY_API = "gateway.networking.k8s.io/v1";
const object = (apiVersion, kind) => (name, spec, namespace?) => ({
  apiVersion,
  kind,
  metadata: { name, ...(namespace && { namespace }) },
  spec,
});
const route = (spec, namespace?) =>
  object(GATEWAY_API, "HTTPRoute")("web", { parentRefs: [{ name: "main", namespace: "edge" }], ...spec }, namespace);
const to = (name, port: unknown = 80, more = {}) => ({ rules: [{ backendRefs: [{ name, port, ...more }] }] });
const service = (name, port: unknown = 80, namespace?) =>
  object("v1", "Service")(name, { ports: [{ port }] }, namespace);
const gateway = (listener = {}) =>
  object(GATEWAY_API, "Gateway")(
    "main",
    {
      gatewayClassName: "envoy-backends",
      listeners: [
        { name: "http", protocol: "HTTP", port: 80, allowedRoutes: { namespaces: { from: "All" } }, ...listener },
      ],
    },
    "edge",
  );
const flux = (path, spec = {}) =>
  object("kustomize.toolkit.fluxcd.io/v1", "Kustomization")("app", {
    path,
    sourceRef: { name: "flux-system" },
    ...spec,
  });
const release = (name, spec = {}) => object("helm.toolkit.fluxcd.io/v2", "HelmRelease")(name, spec);
const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

const check = (files, options?) => validateFolder(treeOf({ "gateway.yaml": gateway(), ...files }), options);
const codesOf = ({ resources }) => resources.flatMap(({ diagnostics }) => diagnostics.map(({ code }) => code));
const codes = async (files, options?) => codesOf(await check(files, options));
/** Some objects under one kustomization. */
const app = (objects, kustomization = {}) => ({
  "app/kustomization.yaml": { namespace: "app", resources: ["all.yaml"], ...kustomization },
  "app/all.yaml": objects,
});
async function namesOf(kind, files, options?) {
  const { resources } = await check(files, options);
  return resources.filter((one) => one.kind === kind).map((one) => `${one.namespace}/${one.name}`);
}

describe("validating a Flux or Kustomize tree", () => {
  describe("a namespace", () => {
    const base = {
      "base/kustomization.yaml": { namespace: "base", resources: ["a.yaml"] },
      "base/a.yaml": service("a", 80, "own"),
    };

    it("comes from the outermost kustomization, and a base has one for each overlay", async () => {
      expect(await namesOf("Service", base)).to.eql(["base/a"]);
      const overlays = {
        "one/kustomization.yaml": { namespace: "one", resources: ["../base"] },
        "two/kustomization.yml": { namespace: "two", bases: ["../base/"] },
        "also-two/Kustomization": { resources: ["../two"] },
        "two-again/kustomization.yaml": { resources: ["../two"] },
      };
      expect(await namesOf("Service", { ...base, ...overlays })).to.have.members(["one/a", "two/a"]);
    });

    it("comes from Flux's targetNamespace before that, also for a folder with no kustomization", async () => {
      const files = { ...base, "plain/deep/b.yaml": service("b") };
      const applied = [flux("./base", { targetNamespace: "one" }), flux("plain", { targetNamespace: "two" })];
      expect(await namesOf("Service", { ...files, "clusters/a/apps.yaml": applied })).to.eql(["one/a", "two/b"]);
    });

    it("does not come from a Flux Kustomization for the root of another repository", async () => {
      const other = flux("./", { targetNamespace: "other", sourceRef: { name: "podinfo" } });
      expect(await namesOf("Service", { ...base, "ks.yaml": other })).to.eql(["base/a"]);
    });

    it("names a Namespace, and reaches into components", async () => {
      const component = {
        "ns/kustomization.yaml": { kind: "Component", resources: ["ns.yaml"] },
        "ns/ns.yaml": namespace("_"),
      };
      expect(await namesOf("Namespace", { ...component, ...app([], { components: ["../ns"] }) })).to.eql(["/app"]);
      expect(await codes(component)).to.eql([]);
    });

    it("is not taken for the default one where Flux must get it from elsewhere", async () => {
      const files = { "ks.yaml": flux("./app"), "app/a.yaml": route({ parentRefs: [{ name: "main" }] }) };
      expect(await codes(files)).to.eql([]);
      expect(await codes(files, { namespace: "app" })).to.eql(["ReferenceNotFound"]);
      expect(await codes({ ...files, "app/a.yaml": route({ parentRefs: [{ name: "mian" }] }) })).to.eql([
        "ReferenceNotFound",
      ]);
    });
  });

  describe("under Argo CD", () => {
    const application = (source, namespace = "app") =>
      object("argoproj.io/v1alpha1", "Application")("app", { source, destination: { namespace } });

    it("an object gets the destination's namespace, unless it or a kustomization names one", async () => {
      const files = (source) => ({
        "argo.yaml": application({ path: "app", ...source }),
        "app/a.yaml": [service("a"), service("b", 80, "own"), namespace("own")],
        "app/deep/c.yaml": service("c"),
      });
      expect(await namesOf("Service", files({}))).to.eql(["app/a", "own/b", "default/c"]);
      expect(await namesOf("Namespace", files({}))).to.eql(["/own"]);
      expect(await namesOf("Service", files({ directory: { recurse: true } }))).to.include("app/c");
      expect(await namesOf("Service", files({ kustomize: { namespace: "k" } }))).to.include.members(["k/a", "k/b"]);
      const kustomized = { "argo.yaml": application({ path: "app" }, "other"), ...app(service("a")) };
      expect(await namesOf("Service", kustomized)).to.eql(["app/a"]);
    });

    it("a template is no error where a plugin or a glob chooses the files", async () => {
      const files = (more) => ({
        "argo.yaml": application({ path: "app", ...more }),
        "app/a.yaml": "kind: Service\n{{ if .a }}\nb: c",
      });
      expect(await codes(files({}))).to.eql(["InvalidSyntax"]);
      for (const more of [{ plugin: {} }, { directory: { exclude: "a.*" } }])
        expect(await codes(files(more))).to.eql([]);
    });

    it("a reference is judged in that namespace", async () => {
      const files = (port) => ({
        "argo.yaml": application({ path: "app" }),
        "app/a.yaml": [route(to("a", port, { namespace: "app" })), service("a")],
      });
      expect([await codes(files(80)), await codes(files(81))]).to.eql([[], ["InvalidReference"]]);
    });

    it("an ApplicationSet leaves the namespace open, and a chart in the repository may make a Service", async () => {
      const set = object("argoproj.io/v1alpha1", "ApplicationSet")("all", {});
      const local = route({ parentRefs: [{ name: "main" }], hostnames: ["<path:kv/data/dns#host>"] });
      expect(await codes({ "argo.yaml": set, ...app(local, { namespace: undefined }) })).to.eql([]);
      const chart = {
        "argo.yaml": application({ path: "wiki" }),
        "wiki/Chart.yaml": "name: wiki\ndependencies: [{ name: redis }]",
      };
      expect(await codes({ ...chart, "a.yaml": route(to("redis"), "app") })).to.eql([]);
      expect(await codes({ ...chart, "a.yaml": route(to("wiki-web"), "app") })).to.eql([]);
      expect(await codes({ ...chart, "a.yaml": route(to("shop"), "app") })).to.eql(["ReferenceNotFound"]);
    });
  });

  it("gives our limits as advice where nothing shows that the Gateway is ours", async () => {
    const tcp = (gatewayClassName) => {
      const { spec, ...rest } = gateway({ protocol: "TCP" });
      return { ...rest, spec: { ...spec, gatewayClassName, infrastructure: { labels: { a: "b" } } } };
    };
    const strictly = async (objects, options = {}) => {
      const report = await validateFolder(treeOf(app(objects)), { strict: true, ...options });
      return [report.ok, ...new Set(codesOf(report).sort())];
    };
    for (const name of ["edge", "${CLASS}"]) expect(await strictly(tcp(name))).to.eql([true, "UnsupportedIfOurs"]);
    expect(validate([tcp("envoy")], { strict: true }).ok).to.equal(true);
    expect(await strictly(tcp("envoy-backends"))).to.eql([false, "IgnoredField", "Unsupported"]);
    expect(await strictly(tcp("edge"), { gateways: ["app/main"] })).to.eql([false, "IgnoredField", "Unsupported"]);

    const sticky = route({ rules: [{ sessionPersistence: { sessionName: "a" } }] });
    const policy = object("gateway.kgateway.dev/v1alpha1", "TrafficPolicy")("p", {
      targetRefs: [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", name: "web" }],
      internalRedirect: {},
    });
    expect(await strictly([sticky, policy], { ignore: ["ReferenceNotFound"] })).to.eql([true, "UnsupportedIfOurs"]);
  });

  describe("a variable", () => {
    const wiki = route({ hostnames: ["wiki.${DOMAIN}"] });

    it("is a mistake outside a tree, where it is escaped, and where substitution is turned off", async () => {
      const disabled = {
        ...wiki,
        metadata: { name: "web", annotations: { "kustomize.toolkit.fluxcd.io/substitute": "disabled" } },
      };
      for (const files of [
        { ...app([]), "other/a.yaml": wiki },
        app(route({ hostnames: ["wiki.$${DOMAIN}"] })),
        app(route({ hostnames: ["wiki.${DOMAIN"] })),
        app(disabled),
      ]) {
        expect(await codes(files)).to.eql(["FieldValueInvalid"]);
      }
      expect(await codes(app(wiki))).to.eql([]);
    });

    it("is not judged in a file that is named, if a kustomization lies above it", async () => {
      const folder = treeOf(app([wiki, gateway()], { resources: [] }));
      const { resources } = await validateFolder(folder, {}, [join(folder, "app/all.yaml")]);
      expect(resources[0]).to.deep.include({
        status: "valid",
        unrendered: ["metadata.namespace", "spec.hostnames[0]"],
      });
    });

    it("is not judged in a text that has the Namespace `_`, or once variables are given", () => {
      expect(validate([wiki]).summary).to.eql({ valid: 0, invalid: 1, skipped: 0 });
      expect(validate([namespace("_"), wiki]).summary).to.eql({ valid: 2, invalid: 0, skipped: 0, unrendered: 2 });
      expect(validate(dump(wiki), { variables: {} }).summary).to.include({ valid: 1, unrendered: 1 });
      expect(validate([wiki], { variables: { DOMAIN: "a.b" } }).summary).to.eql({ valid: 1, invalid: 0, skipped: 0 });
      expect(wiki.spec.hostnames).to.eql(["wiki.${DOMAIN}"]);
    });

    it("has the value that Flux's Kustomization gives it, unless clusters differ or the caller gives one", async () => {
      const cluster = (DOMAIN) => flux("./app", { postBuild: { substitute: { DOMAIN } } });
      const files = (...domains) => ({ ...app(wiki), "ks.yaml": domains.map(cluster) });
      expect(await codes(files("A_b"))).to.eql(["FieldValueInvalid"]);
      expect(await codes(files("A_b"), { variables: { DOMAIN: "a.b" } })).to.eql([]);
      expect((await check(files("a.b", "a.b"))).summary.unrendered).to.equal(undefined);
      expect((await check(files("a.b", "c.d"))).summary.unrendered).to.equal(1);
      expect((await check(files("${OUTER}"))).summary.unrendered).to.equal(1);
    });

    it("is not repeated in the complaint about a pattern", () => {
      const headers = [{ name: "token", type: "RegularExpression", value: "(${TOKEN}" }];
      const objects = [route({ rules: [{ matches: [{ headers }] }] }), gateway()];
      const [{ message }] = validate(objects, { variables: { TOKEN: "hunter2" } }).resources[0].diagnostics;
      expect(message).to.contain("missing closing )").and.not.contain("hunter2");
    });

    it("becomes a number as it does under Flux, with advice that helps there", () => {
      const { resources } = validate([route({ hostnames: ["${N}"] })], { variables: { N: "1" } });
      expect(resources[0].diagnostics[0].message).to.contain("Flux drops the quotes");
    });

    it("hides no mistake in the rest of its object, or in the objects that refer to it", async () => {
      const labelled = (labels) => ({ ...service("a"), metadata: { name: "a", labels } });
      const filters = [{ type: "URLRewrite", requestRedirect: { hostname: "${HOST}" } }];
      for (const [objects, ...expected] of [
        [[route(to("absent", "${PORT}"))], "ReferenceNotFound"],
        [[route(to("a", 81, { weight: "${WEIGHT}" })), service("a")], "InvalidReference"],
        [[route(to("${NAME}", null))], "FieldValueInvalid"],
        [[route({ rules: [{ filters }] })], "FieldValueInvalid", "FieldValueInvalid"],
        [[route({ hostname: "${HOST}" })], "UnknownField"],
        [[route({ hostnames: ["${HOST}", "A_b"] })], "FieldValueInvalid"],
        [[labelled({ a: "${A}", "${B}": "c", d: "e f" })], "FieldValueInvalid"],
      ]) {
        expect(await codes(app(objects)), dump(objects)).to.eql(expected);
      }
    });

    it("in a Secret hides no missing key", async () => {
      const provider = { openai: { authToken: { kind: "SecretRef", secretRef: { name: "key" } } } };
      const backend = object("gateway.kgateway.dev/v1alpha1", "Backend")("ai", {
        type: "AI",
        ai: { llm: { provider } },
      });
      const secret = (data) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, data });
      expect(await codes(app([backend, secret({ Authorization: "${KEY}" })]))).to.eql([]);
      expect(await codes(app([backend, secret({ token: "${KEY}" })]))).to.eql(["InvalidSecret"]);
    });
  });

  describe("a field that Kustomize overwrites", () => {
    const placeholder = route({ hostnames: ["SET_ME"] });
    const target = { kind: "HTTPRoute", name: "web" };
    const merge = dump(route({ hostnames: ["a.b"] }));
    const operations = dump([{ op: "replace", path: "/spec/hostnames/0", value: "a.b" }]);
    const replacement = { targets: [{ select: { kind: "HTTPRoute" }, fieldPaths: ["spec.hostnames.0"] }] };

    it("is not judged, in whichever way the kustomization says so", async () => {
      for (const [kustomization, files] of [
        [{ patches: [{ path: "p.yaml" }] }, { "app/p.yaml": merge }],
        [{ patches: [{ patch: operations, target: { name: "w.*" } }] }],
        [{ patchesStrategicMerge: [merge] }],
        [{ patchesJson6902: [{ path: "p.yaml", target }] }, { "app/p.yaml": operations }],
        [{ replacements: [replacement] }],
        [{ replacements: [{ path: "r.yaml" }] }, { "app/r.yaml": dump([replacement]) }],
        [
          { transformers: ["t.yaml"] },
          { "app/t.yaml": { kind: "PatchTransformer", path: "p.yaml" }, "app/p.yaml": merge },
        ],
        [{ components: ["../c"] }, { "c/kustomization.yaml": { kind: "Component", patches: [{ patch: merge }] } }],
        [{}, { "ks.yaml": flux("./app", { patches: [{ patch: operations, target }] }) }],
        [{ vars: [{ name: "HOST" }] }, { "app/all.yaml": route({ hostnames: ["$(HOST)"] }) }],
      ]) {
        const { findings, summary } = await check({ ...app(placeholder, kustomization), ...files });
        expect([findings, summary.unrendered], dump(kustomization)).to.eql([[], 1]);
      }
    });

    it("is judged if the patch is for another object, or if one overlay leaves it", async () => {
      const other = { patches: [{ patch: operations, target: { ...target, name: "other" } }] };
      expect(await codes(app(placeholder, other))).to.eql(["FieldValueInvalid"]);
      const overlays = {
        "one/kustomization.yaml": { resources: ["../app"], patches: [{ patch: merge }] },
        "two/kustomization.yaml": { resources: ["../app"] },
      };
      expect(await codes({ ...app(placeholder), ...overlays })).to.eql(["FieldValueInvalid"]);
    });

    it("may be a required one that the base lacks", async () => {
      const { spec, ...bare } = gateway();
      const patches = [{ patch: dump({ ...bare, spec: { listeners: spec.listeners } }) }];
      const base = { ...bare, spec: { gatewayClassName: "envoy-backends" } };
      const attached = route({ parentRefs: [{ name: "main", sectionName: "http" }] });
      expect(await codes(app([base, attached], { patches }))).to.eql([]);
    });
  });

  describe("a reference", () => {
    it("may be to a Service of a chart in its namespace, if it is named like one", async () => {
      const cilium = release("cilium", { values: { hubble: { enabled: true } } });
      for (const name of ["cilium", "cilium-agent", "hubble-ui"])
        expect(await codes(app([route(to(name)), cilium]))).to.eql([]);
      expect(await codes(app(route(to("redis-master")), { helmCharts: [{ name: "redis" }] }))).to.eql([]);
      for (const objects of [
        [route(to("grafana")), cilium],
        [route(to("cilium")), release("cilium", { targetNamespace: "b" })],
      ]) {
        expect(await codes(app(objects))).to.eql(["ReferenceNotFound"]);
      }
    });

    it("is not left to a chart if it just misses the name of that chart, or of a Service", async () => {
      const present = [release("home-assistant"), service("home-api"), service("home-node1")];
      for (const name of ["home-assistnat", "home-asistant-web", "home-aip"])
        expect(await codes(app([route(to(name)), ...present])), name).to.eql(["ReferenceNotFound"]);
      for (const name of ["home-assistant-web", "home-app", "home-apis", "home-node2"])
        expect(await codes(app([route(to(name)), ...present])), name).to.eql([]);
    });

    it("may be to an object by the name that a prefix or a variable gives it", async () => {
      expect(await codes(app([route(to("dev-a")), service("a")], { namePrefix: "dev-" }))).to.eql([]);
      expect(await codes(app([route(to("dev-b")), service("a")], { namePrefix: "dev-" }))).to.eql([
        "ReferenceNotFound",
      ]);
      expect(await codes(app([route(to("a")), service("${APP}")]))).to.eql([]);
    });

    it("may be to a Secret that a generator or cert-manager makes", async () => {
      const https = gateway({ protocol: "HTTPS", tls: { certificateRefs: [{ name: "tls" }] } });
      const annotated = {
        ...https,
        metadata: { name: "main", annotations: { "cert-manager.io/cluster-issuer": "acme" } },
      };
      expect(await codes(app(https))).to.eql(["SecretNotFound"]);
      expect(await codes(app(https, { secretGenerator: [{ name: "tls" }] }))).to.eql([]);
      expect(await codes(app(annotated))).to.eql([]);
    });

    it("may be to the Gateway of any cluster, where none is nearer than the others", async () => {
      const files = (hostname) => ({
        "gateway.yaml": "",
        "infrastructure/production/a.yaml": gateway({ hostname: "*.example.com" }),
        "infrastructure/staging/a.yaml": gateway({ hostname: "*.example.dev" }),
        ...app(route({ hostnames: [hostname] })),
      });
      for (const hostname of ["a.example.com", "a.example.dev"]) expect(await codes(files(hostname))).to.eql([]);
      expect(await codes(files("a.example.org"))).to.eql(["RouteNotAttached"]);
    });
  });

  it("does not hold a GatewayExtension to our limits if all TrafficPolicies are kgateway's", async () => {
    const ofKgateway = (kind) => object("gateway.kgateway.dev/v1alpha1", kind);
    const credentials = { clientID: "a", clientSecretRef: { name: "sso" } };
    const oauth2 = { issuerURI: "https://id.example.com", backendRef: { name: "id", port: 80 }, credentials };
    const targetRefs = [{ group: "gateway.networking.k8s.io", kind: "Gateway", name: "main" }];
    const under = (gatewayClassName) => [
      { ...gateway(), spec: { ...gateway().spec, gatewayClassName } },
      ofKgateway("GatewayExtension")("sso", { oauth2 }),
      ofKgateway("TrafficPolicy")("sso", { targetRefs, oauth2: { extensionRef: { name: "sso" } } }),
    ];
    expect(await codes(app(under("envoy-backends")))).to.include("Unsupported");
    expect(await codes(app(under("kgateway")))).to.have.members(["ReferenceNotFound", "SecretNotFound"]);
  });

  it("does not judge the values that SOPS has encrypted in any kind", () => {
    const encrypted = { ...route({ hostnames: ["ENC[AES256_GCM,data:YQ==]", "A_b"] }), sops: { mac: "ENC[]" } };
    const [{ diagnostics, unrendered }] = validate([encrypted]).resources;
    expect([diagnostics.map(({ field }) => field), unrendered]).to.eql([["spec.hostnames[1]"], ["spec.hostnames[0]"]]);
  });

  it("passes over a template that nothing includes, or that only goes into a ConfigMap", async () => {
    const template = "apiVersion: v1\nkind: Service\n{{ if .on }}\nmetadata: {}";
    const files = { "app/t.yaml": template };
    expect(await codes({ ...app([]), ...files })).to.eql([]);
    expect(
      await codes({
        ...app([], { configMapGenerator: [{ name: "a", files: ["b=t.yaml"] }] }),
        "app/t.yaml": "kind: Service",
      }),
    ).to.eql([]);
    expect(await codes({ ...app([], { resources: ["t.yaml"] }), ...files })).to.eql(["InvalidSyntax"]);
    expect(await codes(files)).to.eql(["InvalidSyntax"]);
  });

  it("allows for a patch that is out of use, a script's template, and a value from a secret store", async () => {
    const partial = { ...gateway(), spec: {} };
    const templated = route({ hostnames: ["{{ host }}"] });
    const secret = (token) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "a" }, data: { token } });
    const leftOut = { "app/old-patch.yaml": partial, "app/patches/a.yaml": partial, "app/route.yaml": templated };
    expect(await codes({ ...app(secret("op://vault/item/token")), ...leftOut })).to.eql([]);
    expect(await codes({ ...app([]), "app/dispatcher.yaml": partial })).to.include("FieldValueRequired");
    expect(await codes(app([templated, secret("not base64")]))).to.eql(["FieldValueInvalid", "FieldValueTypeInvalid"]);
  });

  it("passes over other tools' files that only mention our kinds, but not a broken manifest", async () => {
    const others = {
      "Taskfile.yaml": "tasks:\n  a: |\n    apiVersion: v1\n    kind: Secret\n  b: {{.B}}",
      "renovate.json": '{\n // comment\n "match": ["gateway.networking.k8s.io/v1"],\n}',
      "chart/values.yaml": "kind: Service\nreplicas: 1",
    };
    expect(await codes(others)).to.eql([]);
    for (const broken of [
      "# a\napiVersion: v1\nkind: Service\nspec: [",
      "  apiVersion: v1\n  kind: Service\n  spec: [",
      '{ "kind": "Service", "apiVersion": "v1" "spec": {} }',
      "{ apiVersion: v1, kind: Service",
    ]) {
      expect(await codes({ "a.yaml": broken }), broken).to.eql(["InvalidSyntax"]);
    }
    expect(await codes({ "a.yaml": "kind: Service\nmetadata: { name: a }" })).to.eql(["FieldValueRequired"]);
  });

  it("does not judge the placeholders of an example or of Terraform, in a file that nothing includes", async () => {
    const objects = [route({ hostnames: ["${var.domain}", "<your-host>"] })];
    expect(await codes({ ...app([]), "app/example.yaml": objects })).to.eql([]);
    expect(await codes(app(objects))).to.eql(["FieldValueInvalid", "FieldValueInvalid"]);
  });

  describe("loadManifests", () => {
    it("reads a tree as the commands do, which translates although its clusters repeat names", async () => {
      const clusters = { "one/ks.yaml": flux("./app"), "two/ks.yaml": flux("./app", { prune: true }) };
      const files = { ...clusters, ...app([route({ hostnames: ["${HOST}"] })]), "gateway.yaml": gateway() };
      const folder = treeOf({ ...files, "old/a.yaml": "kind: Service\nspec: [" });
      const { objects, diagnostics } = await loadManifests([folder], { variables: { HOST: "a.b" }, exclude: ["old"] });
      expect(objects[0]).to.nested.include({ "metadata.namespace": "app", "spec.hostnames[0]": "a.b" });
      expect([diagnostics, translate(objects).diagnostics]).to.eql([[], []]);
    });

    it("refuses a path that does not exist", async () => {
      expect(await loadManifests([join(treeOf({}), "absent")]).catch((error) => error)).to.be.instanceOf(RangeError);
    });
  });

  it("warns of a kustomization that it cannot read", async () => {
    const { ok, diagnostics } = await check({ "app/kustomization.yaml": "namespace: a\nresources:\n\t- a.yaml" });
    expect(diagnostics).to.have.length(1);
    expect(diagnostics[0]).to.include({ severity: "warning", code: "InvalidSyntax", line: 3 });
    expect(ok).to.equal(true);
    expect((await check({ "ks.yaml": `${dump(flux("./app"))}\ttargetNamespace: a` })).diagnostics).to.have.length(1);
  });

  it("ends at a cycle of kustomizations, and applies none of those that multiply past the limit", async () => {
    const cycle = {
      ...app(service("a"), { resources: ["all.yaml", "."] }),
      "kustomization.yaml": { resources: ["app"] },
    };
    expect(await namesOf("Service", cycle)).to.eql(["app/a"]);
    const levels = Array.from({ length: 40 }, (_, index) => [
      `${index}/kustomization.yaml`,
      { resources: Array(2).fill(`../${index + 1}`) },
    ]);
    const { ok, diagnostics } = await check({ ...Object.fromEntries(levels), ...app(route({ hostnames: ["${A}"] })) });
    expect([ok, diagnostics.map(({ severity, code }) => `${severity} ${code}`)]).to.eql([
      true,
      ["warning LimitExceeded"],
    ]);
  });
});
