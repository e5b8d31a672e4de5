// Regenerates everything under schemas/generated. Run it with `npm run generate`.
import { generateBindings } from "./generate-bindings.js";
import { generateSchemas } from "./generate-schemas.js";

generateBindings();
await generateSchemas();
