import type { FormatName, PoolSettings, ProviderSettings } from "../sdk/processor-settings.js";
import type { Delivery, OwnAnswer } from "./explanation.js";
import type { Request } from "./request.js";

/** The decisions that the ext_proc service makes. Its code is in `lib`, which supplies this. */
export interface Processor {
  /** Changes the request as the filter that reads the model would, or else refuses it. */
  readModel(request: Request, maxBodyBytes: number): Promise<OwnAnswer | undefined>;
  /** For the members of one AI Backend. */
  attempts(members: readonly ProviderSettings[], request: Request): Promise<Delivery>;
  /** `formats` are those that the Pods speak, if a policy says so. */
  pick(pool: PoolSettings, formats: FormatName[] | undefined, request: Request): Delivery;
}
