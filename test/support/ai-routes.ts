import { route } from "./gateway.js";

export const backendRef = (name, weight) => ({ group: "gateway.kgateway.dev", kind: "Backend", name, weight });

/** The objects, and for each Backend among them a route from the path prefix `/NAME`. */
export function withRoutes(objects) {
  const names = objects.filter(({ kind }) => kind === "Backend").map(({ metadata }) => metadata.name);
  return [...objects, ...names.map((name) => prefixRoute(name, { backendRefs: [backendRef(name)] }))];
}

export function prefixRoute(name, rule) {
  return route(name, [{ matches: [{ path: { type: "PathPrefix", value: `/${name}` } }], ...rule }]);
}
