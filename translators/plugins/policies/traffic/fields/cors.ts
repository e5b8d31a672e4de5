import type { CorsRules } from "../../../../envoy/index.js";
import { isDisabled } from "../disable.js";
import type { Field } from "../field.js";

export const cors: Field<{ rules?: CorsRules }> = {
  name: "cors",

  resolve: ({ cors: rules }, context) =>
    rules && isDisabled(rules, { field: "spec.cors", defaulted: "maxAge" }, context) ? {} : { rules },

  filters: (envoy) => [envoy.corsFilter()],

  apply: ({ rules }, envoy) => (rules ? { filterConfig: envoy.corsFilterConfig(rules) } : {}),
};
