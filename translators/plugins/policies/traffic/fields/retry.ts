import { Code, MAX_RETRIES, type Retry } from "../../../../sdk/index.js";
import { optionalMs } from "../durations.js";
import type { Field } from "../field.js";

export const retry: Field<Retry> = {
  name: "retry",

  resolve(spec, context) {
    const { retryOn = [], statusCodes = [], attempts = 1, perTryTimeout, backoffBaseInterval } = spec.retry ?? {};
    if (attempts > MAX_RETRIES) {
      return context.error(
        Code.TooLarge,
        "spec.retry.attempts",
        `this is too many retries; give ${MAX_RETRIES} or fewer`,
      );
    }
    return {
      conditions: retryOn,
      statusCodes,
      retries: attempts,
      attemptTimeoutMs: optionalMs(perTryTimeout),
      backoffMs: optionalMs(backoffBaseInterval),
    };
  },

  apply(model, envoy) {
    const policy = envoy.routeRetryPolicy(model);
    return {
      edit({ action }) {
        if (action.case !== "route") return;
        // The rule's own limit on an attempt wins.
        const perTryTimeout = action.value.retryPolicy?.perTryTimeout ?? policy.perTryTimeout;
        action.value.retryPolicy = { ...policy, perTryTimeout };
      },
    };
  },
};
