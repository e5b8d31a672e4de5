import { expect } from "chai";
import { startEchoServer } from "../support/echo-server.js";
import { startGateway } from "../support/gateway.js";
import { backend, backendRef, gateway as gatewayObject, route, staticBackend } from "../support/objects.js";

describe("HTTPRoutes through Envoy", () => {
  let gateway;
  let server;

  before(async () => {
    server = await startEchoServer();
    gateway = await startGateway([]);
  });
  after(() => Promise.all([gateway?.stop(), server?.close()]));

  const serve = (...objects) => gateway.update([staticBackend("web", server), ...objects]);
  const labelled = (value) => ({
    type: "RequestHeaderModifier",
    requestHeaderModifier: { set: [{ name: "x-rule", value }] },
  });
  const rule = (label, ...matches) => ({
    ...(matches.length > 0 && { matches }),
    filters: [labelled(label)],
    backendRefs: [backendRef("web")],
  });
  const prefix = (value, more) => ({ path: { value }, ...more });
  async function ruleFor(path, { host, ...headers } = {}, method = "GET") {
    const response = await gateway.send({ path, method, headers: { ...headers, ...(host && { host }) } });
    return response.status === 200 ? response.json().headers["x-rule"] : response.status;
  }

  describe("matching", () => {
    it("follows Gateway API's precedence, whatever the order of the rules", async () => {
      const header = (name) => ({ name, value: "1" });
      await serve(
        route("all", [
          rule("root", prefix("/")),
          rule("prefix", prefix("/a/")),
          rule("query", prefix("/a", { queryParams: [header("q")] })),
          rule("header", prefix("/a", { headers: [header("X-One")] })),
          rule("two headers", prefix("/a", { headers: [header("x-one"), header("x-two")] })),
          rule("method", prefix("/a", { method: "DELETE" })),
          rule("longer", prefix("/a/b")),
          rule("regex", { path: { type: "RegularExpression", value: "/a/b/[0-9]+" } }),
          rule("exact", { path: { type: "Exact", value: "/a/b/1" } }),
        ]),
      );
      const both = { "x-one": "1", "x-two": "1" };
      expect(await ruleFor("/ab")).to.equal("root");
      expect(await ruleFor("/a")).to.equal("prefix");
      expect(await ruleFor("/a?q=1")).to.equal("query");
      expect(await ruleFor("/a?q=1", { "x-one": "1" })).to.equal("header");
      expect(await ruleFor("/a?q=1", both)).to.equal("two headers");
      expect(await ruleFor("/a?q=1", both, "DELETE")).to.equal("method");
      expect(await ruleFor("/a/b/1x", both, "DELETE")).to.equal("longer");
      expect(await ruleFor("/a/b/2?q=1")).to.equal("regex");
      expect(await ruleFor("/a/b/1?q=1")).to.equal("exact");
      expect(await ruleFor("//x/../a/b/1")).to.equal("exact");
    });

    it("breaks a tie by age, then by name, then by the order of the rules", async () => {
      const at = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
      await serve(
        route("a", [rule("newer", prefix("/age"))], {}, at(2026)),
        route("c", [rule("older", prefix("/age")), rule("c", prefix("/name"))], {}, at(2025)),
        route("b", [rule("first", prefix("/name")), rule("second", prefix("/name"))], {}, at(2025)),
      );
      expect([await ruleFor("/age"), await ruleFor("/name")]).to.eql(["older", "first"]);
    });

    it("prefers the more specific hostname, and goes on to wider ones", async () => {
      await serve(
        route("exact", [rule("exact", prefix("/a"))], { hostnames: ["www.example.com"] }),
        route("wild", [rule("wild", prefix("/a/b"), prefix("/b"))], { hostnames: ["*.example.com"] }),
        route("any", [rule("any", prefix("/c"))]),
      );
      const host = "www.example.com:1234";
      expect(await Promise.all(["/a/b", "/b", "/c", "/d"].map((path) => ruleFor(path, { host })))).to.eql([
        "exact",
        "wild",
        "any",
        404,
      ]);
      expect(await ruleFor("/b", { host: "deep.www.example.com" })).to.equal("wild");
      expect(await ruleFor("/b", { host: "example.com" })).to.equal(404);
    });

    it("gives a host to the most specific listener of a shared port, and to no other", async () => {
      await serve(
        gatewayObject("shop", [{ port: gateway.port, hostname: "*.shop.test" }]),
        route("shop", [rule("shop", prefix("/cart"))], { parentRefs: [{ name: "shop" }] }),
        route("main", [rule("main")]),
        route("intruder", [rule("intruder")], { hostnames: ["www.shop.test"] }),
      );
      expect(await ruleFor("/cart", { host: "www.shop.test" })).to.equal("shop");
      expect(await ruleFor("/other", { host: "www.shop.test" })).to.equal(404);
      expect(await ruleFor("/cart", { host: "blog.test" })).to.equal("main");
    });

    it("refuses each expression that would make Envoy reject its neighbours", async () => {
      const regex = (value) => ({ path: { type: "RegularExpression", value } });
      const bad = ["", "\\x{100}", "[\\777]", "\\p{Cn}", "\\P{LC}", "\\p{^Ascii}", "\\p{Garay}"];
      const good = [
        "/\\p{Lu}",
        "\\x{ff}\\377",
        "\\\\p{Cn}",
        "\\Q\\x{100}\\E",
        "[é-ü]",
        "\\p{Latin}\\p{Common}\\p{Any}",
      ];
      await serve(
        route(
          "odd",
          [...bad, ...good].map((value) => rule("odd", regex(value))),
        ),
      );
      expect(gateway.translation.diagnostics).to.have.lengthOf(bad.length);
      expect(await ruleFor("/A")).to.equal("odd");
    });

    it("takes regular expressions beyond Envoy's default size", async () => {
      const headers = [{ type: "RegularExpression", name: "x-id", value: "\\pL{2,5}-[0-9a-f]{64}" }];
      await serve(route("big", [rule("big", prefix("/", { headers }))]));
      expect(await ruleFor("/", { "x-id": `ab-${"0".repeat(64)}` })).to.equal("big");
    });
  });

  describe("weights", () => {
    const share = (label, weight, name = "web") => backendRef(name, { weight, filters: [labelled(label)] });
    async function shares(count) {
      const counts = {};
      for (let sent = 0; sent < count; sent += 20) {
        for (const label of await Promise.all(Array.from({ length: 20 }, () => ruleFor("/")))) {
          counts[label] = (counts[label] ?? 0) + 1 / count;
        }
      }
      return counts;
    }

    it("splits requests, and gives a bad backend's share 500", async () => {
      const backendRefs = [
        share("big", 6),
        share("small", 2),
        share("none", 0),
        share("x", 1, "absent"),
        share("y", 1, "empty"),
      ];
      await serve(backend("empty"), route("split", [{ backendRefs }]));
      const counts = await shares(400);
      expect(counts).to.have.all.keys("big", "small", "500");
      // Five standard deviations.
      expect(counts.big).to.be.closeTo(0.6, 0.125);
      expect(counts[500]).to.be.closeTo(0.2, 0.1);
    });

    it("applies a rule's header changes after a backendRef's", async () => {
      await serve(route("both", [{ filters: [labelled("rule")], backendRefs: [share("share", 1)] }]));
      expect(await ruleFor("/")).to.equal("rule");
    });

    it("answers 500 if no backend can take a request", async () => {
      await serve(route("none", [{ matches: [prefix("/a")] }, { backendRefs: [share("x", 0)] }]));
      expect([await ruleFor("/a"), await ruleFor("/b")]).to.eql([500, 500]);
    });
  });

  describe("filters", () => {
    const filtered = (match, ...filters) => ({ matches: [prefix(match)], filters, backendRefs: [backendRef("web")] });

    it("changes request and response headers, taking each value literally", async () => {
      const value = "100% %ENVIRONMENT(PATH)%";
      const requestHeaderModifier = {
        set: [{ name: "x-set", value }],
        add: [{ name: "x-add", value: "2" }],
        remove: ["X-Gone"],
      };
      const responseHeaderModifier = { add: [{ name: "x-out", value: "1" }], remove: ["x-echo"] };
      const filters = [
        { type: "RequestHeaderModifier", requestHeaderModifier },
        { type: "ResponseHeaderModifier", responseHeaderModifier },
      ];
      await serve(route("headers", [filtered("/", ...filters)]));
      const response = await gateway.send({ headers: { "x-set": "old", "x-add": "1", "x-gone": "1" } });
      expect(response.json().headers).to.include({ "x-set": value, "x-add": "1, 2" }).and.not.have.property("x-gone");
      expect(response.headers).to.include({ "x-out": "1" }).and.not.have.property("x-echo");
    });

    const REWRITES = [
      ["/a", "/x", { "/a": "/x", "/a/": "/x/", "/a/b?c=d": "/x/b?c=d" }],
      ["/b/", "/x/", { "/b": "/x", "/b/c": "/x/c" }],
      ["/c", "/", { "/c": "/", "/c?d=e": "/?d=e", "/c/": "/", "/c/d": "/d" }],
      ["/d", "", { "/d": "/", "/d/e": "/e" }],
      ["/", "/x", { "/": "/x/", "/cd": "/x/cd" }],
    ];
    const replacePrefix = (replacePrefixMatch) => ({ path: { type: "ReplacePrefixMatch", replacePrefixMatch } });

    it("replaces a prefix by whole segments, in rewrites and in redirects", async () => {
      const paths = Object.assign({}, ...REWRITES.map(([, , expected]) => expected));
      const rewrites = REWRITES.map(([from, to]) =>
        filtered(from, { type: "URLRewrite", urlRewrite: replacePrefix(to) }),
      );
      const redirects = REWRITES.map(([from, to]) => ({
        matches: [prefix(from)],
        filters: [{ type: "RequestRedirect", requestRedirect: replacePrefix(to) }],
      }));
      await serve(
        route("rewrite", rewrites, { hostnames: ["rewrite"] }),
        route("redirect", redirects, { hostnames: ["redirect"] }),
      );
      for (const [path, expected] of Object.entries(paths)) {
        expect((await gateway.send({ path, headers: { host: "rewrite" } })).json().url, path).to.equal(expected);
        const { headers } = await gateway.send({ path, headers: { host: "redirect" } });
        expect(headers.location, path).to.equal(`http://redirect${expected}`);
      }
    });

    it("rewrites the host and the whole path, and keeps the query", async () => {
      const urlRewrite = { hostname: "app.internal", path: { type: "ReplaceFullPath", replaceFullPath: "/a%20b" } };
      await serve(route("rewrite", [filtered("/", { type: "URLRewrite", urlRewrite })]));
      const { url, headers } = (await gateway.send({ path: "/x/y?q=1" })).json();
      expect([headers.host, url]).to.eql(["app.internal", "/a%20b?q=1"]);
    });

    it("redirects to the port that Gateway API prescribes", async () => {
      const cases = [
        [{ scheme: "https", statusCode: 301 }, "a.test", "https://a.test/p?q=1"],
        [{ scheme: "https" }, "a.test:8080", "https://a.test:443/p?q=1"],
        [{ scheme: "https", hostname: "b.test" }, "a.test:8080", "https://b.test/p?q=1"],
        [{ scheme: "https", port: 8443 }, "a.test:8080", "https://a.test:8443/p?q=1"],
        [{ port: 80, hostname: "b.test" }, "a.test:8080", "http://b.test/p?q=1"],
        [{ hostname: "b.test", statusCode: 308 }, "a.test", `http://b.test:${gateway.port}/p?q=1`],
        [{ path: { type: "ReplaceFullPath", replaceFullPath: "/new" } }, "a.test:8080", "http://a.test:8080/new?q=1"],
      ];
      const rules = cases.map(([requestRedirect], index) => ({
        matches: [prefix("/", { headers: [{ name: "x-case", value: String(index) }] })],
        filters: [{ type: "RequestRedirect", requestRedirect }],
      }));
      await serve(route("redirect", rules));
      for (const [index, [{ statusCode = 302 }, host, location]] of cases.entries()) {
        const { status, headers } = await gateway.send({ path: "/p?q=1", headers: { host, "x-case": index } });
        expect([status, headers.location]).to.eql([statusCode, location]);
      }
    });

    it("ends a request at its timeout, which a client cannot lift", async () => {
      await serve(route("slow", [{ ...rule("slow"), timeouts: { request: "10s", backendRequest: "50ms" } }]));
      expect(await ruleFor("/", { "x-delay": 1500, "x-envoy-upstream-rq-timeout-ms": 9000 })).to.equal(504);
    });

    it("answers 500 rather than serve a rule without one of its filters", async () => {
      const extensionRef = { group: "gateway.kgateway.dev", kind: "TrafficPolicy", name: "auth" };
      await serve(route("guarded", [rule("open"), filtered("/admin", { type: "ExtensionRef", extensionRef })]));
      expect([await ruleFor("/"), await ruleFor("/admin")]).to.eql(["open", 500]);
    });
  });
});
