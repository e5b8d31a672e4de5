/** Bounds the bytes of all request bodies that are on their way through the picker. */
export interface BodyBudget {
  readonly used: number;
  /** Makes `owner`'s share `bytes` that have arrived. Returns false, and frees the share, if they do not fit. */
  hold(owner: object, bytes: number): boolean;
  /** The same for bytes that the proxy will send all at once, when it has them. */
  announce(owner: object, bytes: number): boolean;
  release(owner: object): void;
}

/** To announce a body costs a client nothing, so when room is short, one that is this late gives up its share. */
const ANNOUNCEMENT_MS = 5000;

export function createBodyBudget(limit: number, now = () => performance.now()): BodyBudget {
  const shares = new Map<object, number>();
  /** In order of time. */
  const announced = new Map<object, number>();
  let used = 0;

  function release(owner: object): void {
    used -= shares.get(owner) ?? 0;
    shares.delete(owner);
    announced.delete(owner);
  }

  function hold(owner: object, bytes: number): boolean {
    release(owner);
    for (const [late, since] of announced) {
      if (used + bytes <= limit || now() - since < ANNOUNCEMENT_MS) break;
      release(late);
    }
    if (used + bytes > limit) return false;
    shares.set(owner, bytes);
    used += bytes;
    return true;
  }

  return {
    get used() {
      return used;
    },
    hold,
    announce(owner, bytes) {
      const fits = hold(owner, bytes);
      if (fits) announced.set(owner, now());
      return fits;
    },
    release,
  };
}
