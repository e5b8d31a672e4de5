import { Kinds } from "../../../../../schemas/kinds.js";
import type { ResolveContext } from "../../../../sdk/index.js";
import type { Field } from "../field.js";

const VARIABLE = /\{\{\s*(\w+)\s*\}\}/g;

/** An Envoy route's name. The groups are its HTTPRoute's namespace and name, and its rule's index. */
const ROUTE_NAME = /^httproute\/([^/]+)\/([^/]+)\/rule\/(\d+)\//;

export const statPrefix: Field<{ template: string; ruleNames: Record<string, string> }> = {
  name: "statPrefix",

  resolve({ statPrefix: template = "" }, context) {
    const variables = [...template.matchAll(VARIABLE)].map(([, name]) => name);
    return { template, ruleNames: variables.includes("rule_name") ? ruleNamesOf(context) : {} };
  },

  apply: ({ template, ruleNames }) => ({
    edit(route) {
      const [, namespace, name, index] = ROUTE_NAME.exec(route.name) ?? [];
      const values: Record<string, string | undefined> = {
        route_namespace: namespace,
        route_name: name,
        rule_name: ruleNames[`${name}/${index}`],
      };
      const prefix = template.replace(VARIABLE, (_, variable: string) => values[variable] ?? "");
      // A rule without a name would leave an empty level in the names of the statistics.
      route.statPrefix = prefix.split(".").filter(Boolean).join(".");
    },
  }),
};

const ruleNamesIn = new WeakMap<object, Record<string, string>>();

/** The names of the namespace's rules by `route/index`, since an Envoy route's name has only the index. */
function ruleNamesOf(context: ResolveContext): Record<string, string> {
  const routes = context.list(Kinds.HTTPRoute);
  const names =
    ruleNamesIn.get(routes) ??
    Object.fromEntries(
      routes.flatMap(({ metadata, spec }) =>
        spec.rules.flatMap(({ name }, index) => (name ? [[`${metadata.name}/${index}`, name]] : [])),
      ),
    );
  ruleNamesIn.set(routes, names);
  return names;
}
