import { readDefinitions, shapesOf } from "./bundled-definitions.js";
import { generateDefinitions } from "./generate-definitions.js";
import { generateRules } from "./generate-rules.js";
import { generateTypes } from "./generate-types.js";
import { generateValidators } from "./generate-validators.js";

/** Generates all that derives from schemas/crds and schemas/core. */
export async function generateSchemas(): Promise<void> {
  const definitions = readDefinitions();
  const shapes = shapesOf(definitions);
  generateDefinitions(definitions);
  generateValidators(shapes);
  generateRules(shapes);
  await generateTypes(shapes);
}
