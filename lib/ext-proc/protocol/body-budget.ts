import { Gauge, type Registry } from "prom-client";

/** The request that a share of the budget is for. */
export type BodyOwner = object & {
  /** The Backend or pool. No one of those can use the whole budget. */
  readonly tenant?: string;
  /** Turns the request away, which frees what the proxy has buffered of it. Its share has been taken already. */
  evict?(): void;
};

/** Bounds the bytes of the request bodies that wait in the proxy or in the processor. */
export interface BodyBudget {
  readonly limit: number;
  readonly used: number;
  /** Makes `owner`'s share `bytes` that have arrived. Returns false, and frees the share, if they do not fit. */
  hold(owner: BodyOwner, bytes: number): boolean;
  /** The same for bytes that the proxy will send all at once, when it has them. If they are late, it may be evicted. */
  announce(owner: BodyOwner, bytes: number): boolean;
  /** For a body with no stated length. Unless it arrives soon, it is announced at `maxBytes`, or else evicted. */
  expect(owner: BodyOwner, maxBytes: number): void;
  release(owner: BodyOwner): void;
}

/** Larger bodies leave a part of the budget to the others. */
export const LARGE_BODY_BYTES = 1024 * 1024;
const LARGE_BODIES_PART = 3 / 4;
const TENANT_PART = 2 / 3;
/** A body up to this part, 64 KiB by default, costs about as much as its connection. It is never counted or refused. */
const UNCOUNTED_PART = 1 / 4096;

/** To announce a body costs a client nothing. When room is short, one that is this late gives way to a small body. */
const PROMPT_MS = 1000;
/** A large body waits longer, or under steady pressure no slow upload would ever finish. */
const allowedMs = (bytes: number) => 5000 + (1000 * bytes) / LARGE_BODY_BYTES;

/** The share to ask for. Where `maxBodyBytes` allows a body that the budget has no room for, one at a time must still pass. */
export function shareFor({ limit }: BodyBudget, bytes: number): number {
  return Math.min(bytes, Math.ceil(limit / 2));
}

/** Registers the gauge `envoy_backends_PART_buffered_bytes`, which shows how much of a budget is in use. */
export function gaugeBudget(budget: BodyBudget, part: string, help: string, registry: Registry): void {
  new Gauge({
    name: `envoy_backends_${part}_buffered_bytes`,
    help,
    registers: [registry],
    collect() {
      this.set(budget.used);
    },
  });
}

export function createBodyBudget(limit: number, now = () => performance.now()): BodyBudget {
  const shares = new Map<BodyOwner, number>();
  const byTenant = new Map<string, number>();
  /** In order of time. */
  const announced = new Map<BodyOwner, { since: number; bytes: number }>();
  const expected = new Map<BodyOwner, NodeJS.Timeout>();
  let used = 0;

  function count({ tenant }: BodyOwner, bytes: number): void {
    used += bytes;
    if (tenant === undefined) return;
    const total = (byTenant.get(tenant) ?? 0) + bytes;
    if (total > 0) byTenant.set(tenant, total);
    else byTenant.delete(tenant);
  }

  function release(owner: BodyOwner): void {
    count(owner, -(shares.get(owner) ?? 0));
    clearTimeout(expected.get(owner));
    for (const map of [shares, announced, expected]) map.delete(owner);
  }

  /** Whose bodies keep this one out, if any do. A first body may exceed a part, as it could otherwise never pass. */
  function obstacle({ tenant }: BodyOwner, bytes: number): "tenant" | "all" | undefined {
    const room = bytes > LARGE_BODY_BYTES && used > 0 ? limit * LARGE_BODIES_PART : limit;
    const own = tenant === undefined ? undefined : byTenant.get(tenant);
    if (own !== undefined && own + bytes > room * TENANT_PART) return "tenant";
    return used + bytes > room ? "all" : undefined;
  }

  function makeRoom(owner: BodyOwner, bytes: number): boolean {
    const time = now();
    for (const [other, announcement] of announced) {
      const found = obstacle(owner, bytes);
      const age = time - announcement.since;
      if (!found || age < PROMPT_MS) break;
      if (found === "tenant" && other.tenant !== owner.tenant) continue;
      if (bytes > LARGE_BODY_BYTES && age < allowedMs(announcement.bytes)) continue;
      release(other);
      other.evict?.();
    }
    return !obstacle(owner, bytes);
  }

  function hold(owner: BodyOwner, bytes: number): boolean {
    // What was admitted stays admitted, though smaller bodies have since filled the rest.
    const isAdmitted = bytes <= (shares.get(owner) ?? 0);
    release(owner);
    if (bytes <= limit * UNCOUNTED_PART) return true;
    if (!isAdmitted && !makeRoom(owner, bytes)) return false;
    shares.set(owner, bytes);
    count(owner, bytes);
    return true;
  }

  function announce(owner: BodyOwner, bytes: number): boolean {
    const fits = hold(owner, bytes);
    if (shares.has(owner)) announced.set(owner, { since: now(), bytes });
    return fits;
  }

  return {
    limit,
    get used() {
      return used;
    },
    hold,
    announce,
    expect(owner, maxBytes) {
      release(owner);
      expected.set(owner, setTimeout(() => announce(owner, maxBytes) || owner.evict?.(), PROMPT_MS).unref());
    },
    release,
  };
}
