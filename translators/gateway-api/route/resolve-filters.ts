import { isError } from "../../../schemas/diagnostic.js";
import { Code } from "../../sdk/codes.js";
import { checkHeaderName, checkHeaderValue, whyUnchangeable } from "../../sdk/hosts/header.js";
import type { ProblemLog, Reporter } from "../../sdk/reporter.js";
import type { FilterSpec, Filters, HeaderChanges, PathChange } from "./model.js";
import { firstOfEachName } from "./resolve-match.js";

const PATH = /^(?:\/(?:[\w/.~!$&'()*+,;=:@-]|%[\da-fA-F]{2})*)?$/;

/**
 * `undefined` if any of the filters cannot be applied. A backendRef can only change headers. A rule's `ExtensionRef`s
 * are left to `resolveRulePolicies`, and its mirrors to `resolveMirrors`.
 */
export function resolveFilters(
  specs: readonly FilterSpec[],
  owner: { field: string; isBackendRef: boolean },
  log: ProblemLog,
): Filters | undefined {
  const before = log.problems.length;
  const filters: Filters = {};
  for (const [index, spec] of specs.entries()) {
    const field = `${owner.field}.filters[${index}]`;
    const { requestHeaderModifier: request, responseHeaderModifier: response, requestRedirect, urlRewrite } = spec;
    if (request) filters.request = resolveHeaders(request, "request", field, log);
    else if (response) filters.response = resolveHeaders(response, "response", field, log);
    else if (requestRedirect && !owner.isBackendRef) filters.redirect = requestRedirect;
    else if (urlRewrite && !owner.isBackendRef) filters.rewrite = urlRewrite;
    else if (spec.cors && !owner.isBackendRef) filters.cors = resolveCors(spec.cors, `${field}.cors`, log);
    else if (!(spec.extensionRef || spec.requestMirror) || owner.isBackendRef) refuse(spec, field, log);
    checkPath(requestRedirect?.path, `${field}.requestRedirect.path`, log);
    checkPath(urlRewrite?.path, `${field}.urlRewrite.path`, log);
  }
  for (const [index, { requestHeaderModifier, cors, requestMirror }] of specs.entries()) {
    if (!filters.redirect || !(requestHeaderModifier || cors || requestMirror)) continue;
    const field = `${owner.field}.filters[${index}]`;
    log.warn(Code.IneffectiveFilter, field, "has no effect, as a redirect sends no request on; remove it");
  }
  return log.problems.slice(before).some(isError) ? undefined : filters;
}

/** Warns of the filters that set a request header which the backend then sets itself. */
export function checkOwnHeaders(
  specs: readonly FilterSpec[],
  { field, backend, own }: { field: string; backend: string; own: readonly string[] },
  log: Reporter,
): void {
  for (const [index, { requestHeaderModifier: { set = [], add = [] } = {}, urlRewrite }] of specs.entries()) {
    const written = [
      ...Object.entries({ set, add }).flatMap(([list, entries]) =>
        entries.map(({ name }, at) => ({ name, path: `requestHeaderModifier.${list}[${at}].name` })),
      ),
      ...(urlRewrite?.hostname ? [{ name: "Host", path: "urlRewrite.hostname" }] : []),
    ];
    for (const { name, path } of written.filter(({ name }) => own.includes(name.toLowerCase()))) {
      const message = `has no effect on ${backend}, which sets ${name} itself; set it there, and remove this`;
      log.warn(Code.IneffectiveFilter, `${field}.filters[${index}].${path}`, message);
    }
  }
}

function resolveCors(cors: NonNullable<Filters["cors"]>, field: string, log: Reporter): Filters["cors"] {
  const { allowCredentials, exposeHeaders = [] } = cors;
  if (!allowCredentials || !exposeHeaders.includes("*")) return cors;
  const message = 'a browser takes no "*" together with allowCredentials; name the headers to expose';
  log.warn(Code.IgnoredField, `${field}.exposeHeaders[${exposeHeaders.indexOf("*")}]`, message);
  return { ...cors, exposeHeaders: exposeHeaders.filter((name) => name !== "*") };
}

function refuse({ type, extensionRef, externalAuth }: FilterSpec, field: string, log: Reporter): void {
  const cure = externalAuth ? "use a TrafficPolicy's extAuth instead" : "move it from the backendRef to the rule";
  const what = extensionRef ? `an ExtensionRef to a ${extensionRef.kind}` : `a ${type} filter`;
  const message = `${what} cannot be applied here, so these requests get 500; ${cure}`;
  log.error(Code.Unsupported, extensionRef ? `${field}.extensionRef` : field, message);
}

function resolveHeaders(
  { set = [], add = [], remove = [] }: HeaderChanges,
  side: "request" | "response",
  filterField: string,
  log: Reporter,
): HeaderChanges {
  const field = `${filterField}.${side}HeaderModifier`;
  const check = (name: string, change: "write" | "remove", at: string) => {
    checkChangeable(name, at, log);
    const reason = whyUnchangeable(name, side, change);
    if (reason)
      log.warn(Code.IneffectiveFilter, at, `a filter cannot ${change} ${name}, as ${reason}; remove this entry`);
  };
  for (const [list, entries] of Object.entries({ set, add })) {
    for (const [index, { name, value }] of entries.entries()) {
      check(name, "write", `${field}.${list}[${index}].name`);
      checkHeaderValue(value, `${field}.${list}[${index}].value`, log);
    }
  }
  for (const [index, name] of remove.entries()) check(name, "remove", `${field}.remove[${index}]`);
  const written = (entries: typeof set, list: string) =>
    firstOfEachName(entries, `${field}.${list}`, log).filter(({ name }) => !whyUnchangeable(name, side, "write"));
  return { set: written(set, "set"), add: written(add, "add"), remove };
}

function checkChangeable(name: string, field: string, reporter: Reporter): void {
  checkHeaderName(name, field, reporter);
  if (name.toLowerCase() !== "host") return;
  reporter.error(Code.InvalidValue, field, "Envoy lets no header filter change Host; use URLRewrite's hostname");
}

function checkPath(change: PathChange | undefined, field: string, reporter: Reporter): void {
  const key = change?.type === "ReplaceFullPath" ? "replaceFullPath" : "replacePrefixMatch";
  if (PATH.test(change?.[key] ?? "")) return;
  const message = 'write a path that starts with "/", has no query, and percent-encodes other characters';
  reporter.error(Code.InvalidValue, `${field}.${key}`, message);
}
