// Regenerates everything under schemas/generated. Run it with `npm run generate`.

import { readDefinitions, shapesOf } from "./bundled-definitions.js";
import { generateBindings } from "./generate-bindings.js";
import { generateDefinitions } from "./generate-definitions.js";
import { generateKgateway } from "./generate-kgateway.js";
import { generateRules } from "./generate-rules.js";
import { generateTypes } from "./generate-types.js";
import { generateValidators } from "./generate-validators.js";
import { backendShapes, policyShapes } from "./kgateway-definitions.js";

// `--from-crds` leaves out the Envoy bindings, which need Go.
if (!process.argv.includes("--from-crds")) generateBindings();
await generateSchemas();

/** Generates all that derives from schemas/crds, schemas/core and schemas/kgateway. */
async function generateSchemas(): Promise<void> {
  const definitions = readDefinitions();
  const [shapes, backends, policies] = [shapesOf(definitions), backendShapes(), policyShapes()];
  generateDefinitions(definitions);
  generateValidators(shapes);
  generateKgateway();
  generateRules([...shapes, ...backends, ...policies]);
  const union = backends.filter(({ name }) => name === "any").map((shape) => ({ ...shape, name: "AnyBackend" }));
  await generateTypes([...shapes, ...union, ...policies]);
}
