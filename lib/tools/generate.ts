// Regenerates everything under schemas/generated. Run it with `npm run generate`.
import { generateBindings } from "./generate-bindings.js";
import { generateSchemas } from "./generate-schemas.js";

// `--from-crds` leaves out the Envoy bindings, which need Go.
if (!process.argv.includes("--from-crds")) generateBindings();
await generateSchemas();
