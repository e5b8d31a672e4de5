import { backendRef, route } from "./objects.js";

export const MODEL_HEADER = "x-gateway-model-name";

/** A match on a model, under `/v1` unless `more` says otherwise. A RegExp matches as an expression. */
export function modelMatch(model, more = {}) {
  const value = model instanceof RegExp ? { type: "RegularExpression", value: model.source } : { value: model };
  return {
    path: { value: "/v1" },
    ...more,
    headers: [{ name: "X-Gateway-Model-Name", ...value }, ...(more.headers ?? [])],
  };
}

/** An HTTPRoute from a model to a backend. Its replies have the route's name in `x-route`. */
export function modelRoute(name, target, { model = name, match, filters = [], ...spec } = {}) {
  const mark = { type: "ResponseHeaderModifier", responseHeaderModifier: { set: [{ name: "x-route", value: name }] } };
  const matches = [model === null ? match : modelMatch(model, match)];
  return route(name, [{ matches, filters: [mark, ...filters], backendRefs: [backendRef(target)] }], spec);
}

/** The same for a path prefix, whatever the model. */
export const pathRoute = (name, target, value, more = {}) =>
  modelRoute(name, target, { model: null, match: { path: { value } }, ...more });

/** A multipart form with the boundary `b`. A part is a field's name and value, or its whole text. */
export function form(...parts) {
  const text = (part) =>
    Array.isArray(part) ? `Content-Disposition: form-data; name="${part[0]}"\r\n\r\n${part[1]}` : part;
  return `${parts.map((part) => `--b\r\n${text(part)}\r\n`).join("")}--b--\r\n`;
}

export const FORM_TYPE = { "content-type": "multipart/form-data; boundary=b" };
