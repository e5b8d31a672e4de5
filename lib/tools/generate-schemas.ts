import { readDefinitions, shapesOf } from "./bundled-definitions.js";
import { generateTypes } from "./generate-types.js";

/** Generates all that derives from schemas/crds and schemas/core. */
export async function generateSchemas(): Promise<void> {
  await generateTypes(shapesOf(readDefinitions()));
}
