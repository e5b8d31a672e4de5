import { expect } from "chai";
import { keyOf } from "../../../lib/kube/cached-object.js";
import { gatewayStandings } from "../../../lib/kube/gateway-standing.js";
import { idOf } from "../../../schemas/resource.js";
import { object } from "../../support/objects.js";

const V1 = "gateway.networking.k8s.io/v1";
const gatewayOf = (name, gatewayClassName) =>
  object(V1, "Gateway", `shop/${name}`, { spec: { gatewayClassName } }, { uid: "present" });

describe("gatewayStandings", () => {
  const [ourClass, theirClass] = ["ours", "theirs"].map((name) =>
    object(V1, "GatewayClass", name, {}, { namespace: "" }),
  );
  const served = gatewayOf("served", "ours");
  const others = [gatewayOf("unselected", "ours"), gatewayOf("foreign", "theirs"), gatewayOf("classless", "absent")];
  const objects = [ourClass, theirClass, served, ...others];
  const entries = new Map(objects.map((each) => [keyOf(idOf(each)), { object: each }]));
  const under = (...written) => gatewayStandings({ namespaces: ["shop"] }, [{ entries }], written.map(idOf));

  it("goes by the Gateway's class, and takes no namesake for it", () => {
    const standingOf = (name, uid?) => under(ourClass, served)({ namespace: "shop", name, uid });
    const names = ["served", "unselected", "foreign", "classless", "absent"];
    expect(names.map((name) => standingOf(name))).to.eql(["ours", "sibling", "other", "unknown", "gone"]);
    expect(["present", "earlier"].map((uid) => standingOf("served", uid))).to.eql(["ours", "gone"]);
  });

  it("leaves an unwatched namespace to a sibling, unless the host serves no class", () => {
    const elsewhere = { namespace: "bank", name: "served" };
    expect([under(ourClass)(elsewhere), under()(elsewhere)]).to.eql(["sibling", "unknown"]);
  });
});
