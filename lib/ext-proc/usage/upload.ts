import { Rejection, tooLarge, tooManyUploads } from "../ai/rejection.js";
import { decodeBody } from "../ai/request-body.js";
import type { BodyBudget } from "../protocol/body-budget.js";
import { shareFor } from "../protocol/body-budget.js";

/** The bounds on a body, and whether a token budget depends on reading it. */
export interface UploadTerms {
  bodies: BodyBudget;
  maxBodyBytes: number;
  /** If so, a body that cannot be read is refused with a Rejection. Any other goes on unread, for its backend to answer. */
  mustRead: boolean;
  signal?: () => AbortSignal;
}

/** The body of one metered request, and its share of the processor's memory. */
export class Upload {
  evict?: () => void;
  /** Resolves if the share is taken away before the body has come. */
  readonly evicted = new Promise<void>((resolve) => {
    this.evict = resolve;
  });
  #isReleased = false;

  constructor(
    readonly tenant: string,
    private readonly terms: UploadTerms,
  ) {}

  /** Whether the body is to be read. One with no stated length has an infinite one. */
  announce(length: number): boolean {
    const { bodies, maxBodyBytes, mustRead } = this.terms;
    if (!Number.isFinite(length)) {
      bodies.expect(this, shareFor(bodies, maxBodyBytes));
      return true;
    }
    if (length <= maxBodyBytes && bodies.announce(this, shareFor(bodies, length))) return true;
    if (!mustRead) return false;
    throw length > maxBodyBytes ? tooLarge(maxBodyBytes) : tooManyUploads();
  }

  /** `undefined` if the body cannot be read. */
  async decode(sent: Uint8Array, encoding: string | undefined): Promise<Uint8Array | undefined> {
    const { bodies, maxBodyBytes, mustRead, signal } = this.terms;
    const reserve = (decodedBytes: number) => {
      if (!bodies.hold(this, shareFor(bodies, sent.length + decodedBytes))) throw tooManyUploads();
    };
    try {
      if (sent.length > maxBodyBytes) throw tooLarge(maxBodyBytes);
      // The stream keeps the body in memory until the reply begins, and so the share stays until then.
      reserve(0);
      const decoded = await decodeBody(sent, encoding, maxBodyBytes, { signal, reserve });
      reserve(0);
      return decoded;
    } catch (error) {
      if (error instanceof Rejection && !mustRead) return undefined;
      throw error;
    } finally {
      if (this.#isReleased) this.release();
    }
  }

  release(): void {
    this.#isReleased = true;
    this.terms.bodies.release(this);
  }
}
