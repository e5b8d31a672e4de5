import type { Plugin } from "../sdk/index.js";
import { byKind } from "../sdk/objects.js";
import { aiAsFallback } from "./backend/ai/as-fallback.js";
import { backendPlugin } from "./backend/plugin.js";
import { builtInResolvers } from "./built-in-resolvers.js";
import { backendConfigPlugin } from "./policies/backend-config/plugin.js";
import { directResponsePlugin } from "./policies/direct-response/plugin.js";
import { llmPolicyPlugin } from "./policies/llm/plugin.js";
import { gatewayExtensionPlugin } from "./policies/traffic/extension-plugin.js";
import { trafficPolicyPlugin } from "./policies/traffic/plugin.js";
import { poolPlugins } from "./pool/plugin.js";
import { servicePlugin } from "./service/plugin.js";

/** The plugins that emit config. Each takes the place of its resolver, and the plugin of any other kind is its resolver. */
const emitters: readonly Plugin[] = [
  backendPlugin,
  servicePlugin,
  ...poolPlugins(aiAsFallback),
  trafficPolicyPlugin,
  gatewayExtensionPlugin,
  directResponsePlugin,
  backendConfigPlugin,
  llmPolicyPlugin,
];

/** The plugins that every translation starts with. To change how a kind is translated, wrap its plugin and pass that. */
export const builtInPlugins: readonly Plugin[] = [...byKind<Plugin>([...builtInResolvers, ...emitters]).values()];
