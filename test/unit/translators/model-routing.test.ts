import { toBinary } from "@bufbuild/protobuf";
import { expect } from "chai";
import { RouteConfigurationSchema } from "../../../schemas/generated/proto/envoy/config/route/v3/route_pb.js";
import { createTranslator, translate } from "../../../translators/translate.js";
import { trafficPolicy } from "../../support/kgateway-policies.js";
import { modelMatch, modelRoute, pathRoute } from "../../support/model-routes.js";
import { backendRef, gateway, route, staticBackend } from "../../support/objects.js";

describe("the route tables for routing by model", () => {
  const web = staticBackend("web", { host: "10.0.0.1", port: 80 });
  const base = [gateway("gateway", [{}]), web];
  const routesOf = ({ routes }, domain = "*") => routes[0].virtualHosts.find(({ name }) => name === domain).routes;
  const listsOf = (routes) =>
    routes
      .filter(({ name }) => name === "models/list")
      .map(({ match, action }) => ({
        match,
        ids: JSON.parse(action.value.bodyFormat.format.value.specifier.value).data.map(({ id }) => id),
      }));
  const manyModels = (count, matchOf) =>
    Array.from({ length: count / 50 }, (_, index) => {
      const matches = Array.from({ length: 50 }, (_, offset) => matchOf(`m${index * 50 + offset}`));
      return route(`r${index}`, [{ matches, backendRefs: [backendRef(web)] }]);
    });

  it("adds no route and no cluster where nothing matches on the model", () => {
    const translation = translate([...base, pathRoute("site", web, "/")]);
    expect(routesOf(translation)).to.have.length(1);
    expect(translation.routes[0].typedPerFilterConfig).to.eql({});
    expect(translation.clusters).to.have.length(1);
  });

  it("gives the same after each change as a full translation, and keeps what did not change", () => {
    const [a, b, rest] = [
      modelRoute("a", web),
      modelRoute("b", web, { hostnames: ["b.example"] }),
      pathRoute("r", web, "/"),
    ];
    const policy = trafficPolicy("p", [base[0]], { cors: { allowOrigins: ["*"] }, buffer: { maxRequestSize: "1Ki" } });
    const translator = createTranslator();
    const { listeners } = translator.translate(base);
    const ofA = (translation) => routesOf(translation).find(({ name }) => name.includes("default/a/"));
    const seen = [[rest], [a], [a, b], [b, a, rest], [a, b, policy], [b], []].map((objects) => {
      const translation = translator.translate([...base, ...objects]);
      expect(translation).to.eql(translate([...objects.toReversed(), ...base]));
      if (!objects.includes(policy)) expect(translation.listeners).to.eql(listeners);
      return translation;
    });
    expect(seen.map(({ clusters }) => clusters.length)).to.eql([1, 2, 2, 2, 2, 2, 1]);
    expect(ofA(seen[3])).to.exist.and.to.equal(ofA(seen[1]));
  });

  it("has one entry route and one list for a thousand models on one path", () => {
    const routes = routesOf(translate([...base, ...manyModels(1000, (model) => modelMatch(model))]));
    const own = routes.map(({ name }) => name).filter((name) => name.startsWith("models/"));
    expect(own).to.eql(["400", "413", "415", "list", "read", "404"].map((name) => `models/${name}`));
    expect(listsOf(routes)[0].ids).to.have.length(1000);
  });

  it("grows in step with the models even if each has a prefix of its own", () => {
    const [small, large] = [50, 200].map((count) => {
      const { routes } = translate([
        ...base,
        ...manyModels(count, (model) => modelMatch(model, { path: { value: `/${model}` } })),
      ]);
      return toBinary(RouteConfigurationSchema, routes[0]).length;
    });
    expect(large / small).to.be.below(4.2);
  });

  it("lists no other hostname's models where hostnames share a virtual host", () => {
    const hosts = Array.from({ length: 120 }, (_, index) =>
      modelRoute(`h${index}`, web, { hostnames: [`h${index}.example`] }),
    );
    const translation = translate([...base, ...hosts, ...manyModels(50, (model) => modelMatch(model))]);
    const [shared, ...apart] = translation.routes[0].virtualHosts.toSorted(
      (a, b) => b.domains.length - a.domains.length,
    );
    for (const { name, routes } of apart) {
      const [{ ids }] = listsOf(routes);
      expect(ids.filter((id) => id.startsWith("h"))).to.eql([name.split(".")[0]]);
      expect(ids).to.have.length(51);
    }
    const lists = listsOf(shared.routes);
    const hostOf = ({ match }) => match.headers.find(({ name }) => name === ":authority");
    expect(lists.filter(hostOf).length)
      .to.equal(120 - apart.length)
      .and.to.be.above(16);
    for (const list of lists.filter(hostOf)) {
      const [own, ...others] = list.ids.filter((id) => id.startsWith("h"));
      expect(others).to.eql([]);
      expect(hostOf(list).headerMatchSpecifier.value.matchPattern.value.regex).to.contain(`${own}\\.example`);
    }
    expect(lists[0].ids).to.have.length(51);
    expect(lists.at(-1).ids).to.have.length(50);
  });
});
