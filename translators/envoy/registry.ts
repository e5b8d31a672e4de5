import { createRegistry, type Registry } from "@bufbuild/protobuf";
import { files } from "../../schemas/generated/proto/files.js";

/** Every type in our bindings, for `toJson`, `fromJson` and `anyUnpack`. */
export const registry: Registry = createRegistry(...files);
