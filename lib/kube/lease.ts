import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { askedWaitMs, pause } from "./backoff.js";
import { causeOf, hasStatus } from "./client.js";
import type { Connection } from "./connection.js";

/** The Lease by which replicas choose the one that writes. */
export interface LeaseOptions {
  /** A namespace in which the host may get, create and update Leases. */
  namespace: string;
  /** Replicas of one gateway give the same name. The Lease is created if it is absent. */
  name: string;
  /** How long the others wait after the holder has fallen silent. The default is 15. */
  durationSeconds?: number;
}

interface Lease {
  metadata: { name: string; resourceVersion?: string };
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** The holder stops writing after this share of the duration, well before another may take over. */
const TRUSTED_SHARE = 2 / 3;
const TRIES_PER_DURATION = 6;
const RELEASE_TIMEOUT_MS = 2000;

/** Competes for a Lease as client-go does. It compares no clocks: a Lease expires when it has not changed for a while. */
export class Elector {
  readonly #connection: Connection;
  readonly #name: string;
  readonly #collection: string;
  readonly #durationSeconds: number;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #stopper = new AbortController();
  #running: Promise<void> | undefined;
  #seen: { lease: Lease; at: number } | undefined;
  #trustedUntil = 0;
  /** When a busy API server wants to hear from us again. */
  #notBefore = 0;

  constructor(connection: Connection, { namespace, name, durationSeconds = 15 }: LeaseOptions) {
    if (!Number.isInteger(durationSeconds) || durationSeconds < 1) {
      throw new RangeError(`a Lease cannot last ${durationSeconds} seconds; give a whole number from 1`);
    }
    this.#connection = connection;
    this.#name = name;
    this.#collection = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(namespace)}/leases`;
    this.#durationSeconds = durationSeconds;
  }

  /** It goes by the clock, so it is right even just after this process has stalled. */
  get isHeld(): boolean {
    return performance.now() < this.#trustedUntil && !this.#stopper.signal.aborted;
  }

  /** Tries once, and then keeps trying. It rejects if we can never hold the Lease, for want of rights or a namespace. */
  async start(): Promise<void> {
    await this.#try().catch((error) => {
      if (hasStatus(error, 401, 403, 404, 422)) throw error;
      this.#notBefore = performance.now() + askedWaitMs(error);
    });
    this.#running = this.#keepTrying();
  }

  /** Gives the Lease up, so that another replica need not wait for it to expire. */
  async stop(): Promise<void> {
    this.#stopper.abort();
    const release = async () => {
      await this.#running;
      const lease = this.#seen?.lease;
      if (lease?.spec?.holderIdentity !== this.#identity) return;
      await this.#write({ ...lease, spec: { ...lease.spec, holderIdentity: "" } });
    };
    await Promise.race([release().catch(() => {}), pause(RELEASE_TIMEOUT_MS, this.#connection.signal)]);
  }

  get #path(): string {
    return `${this.#collection}/${encodeURIComponent(this.#name)}`;
  }

  async #keepTrying(): Promise<void> {
    const { logger } = this.#connection;
    const { signal } = this.#stopper;
    const fields = { lease: this.#name, identity: this.#identity };
    let [wasHeld, wasFailing] = [false, false];
    for (;;) {
      if (this.isHeld !== wasHeld) logger.info(fields, wasHeld ? "lost the Lease" : "holding the Lease");
      wasHeld = this.isHeld;
      await pause((this.#durationSeconds * 1000) / TRIES_PER_DURATION, signal);
      if (signal.aborted) return;
      if (performance.now() < this.#notBefore) continue;
      try {
        await this.#try();
        wasFailing = false;
      } catch (error) {
        this.#notBefore = performance.now() + askedWaitMs(error);
        if (hasStatus(error, 409) || signal.aborted) continue;
        if (!wasFailing) logger.warn({ ...fields, cause: causeOf(error) }, "cannot read or renew the Lease");
        wasFailing = true;
      }
    }
  }

  async #try(): Promise<void> {
    const began = performance.now();
    const lease = await this.#connection.client.find<Lease>(this.#path);
    if (lease && lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion) {
      this.#seen = { lease, at: performance.now() };
    }
    if (this.#isTaken()) {
      this.#trustedUntil = 0;
      return;
    }
    this.#seen = { lease: await this.#write(this.#claim(lease)), at: performance.now() };
    this.#trustedUntil = began + this.#durationSeconds * 1000 * TRUSTED_SHARE;
  }

  /** It goes by the last Lease seen, whose holder may still be writing even if someone has deleted it. */
  #isTaken(): boolean {
    const { holderIdentity, leaseDurationSeconds = this.#durationSeconds } = this.#seen?.lease.spec ?? {};
    if (!this.#seen || !holderIdentity || holderIdentity === this.#identity) return false;
    return performance.now() < this.#seen.at + leaseDurationSeconds * 1000;
  }

  #claim(lease: Lease = { metadata: { name: this.#name } }): Lease {
    // The API takes exactly six decimals.
    const now = new Date().toISOString().replace("Z", "000Z");
    const { spec } = lease;
    const isRenewal = spec?.holderIdentity === this.#identity;
    const takeover = { acquireTime: now, leaseTransitions: spec ? (spec.leaseTransitions ?? 0) + 1 : 0 };
    const claim = { holderIdentity: this.#identity, leaseDurationSeconds: this.#durationSeconds, renewTime: now };
    return { ...lease, spec: { ...spec, ...claim, ...(!isRenewal && takeover) } };
  }

  #write(lease: Lease): Promise<Lease> {
    const exists = lease.metadata.resourceVersion !== undefined;
    const call = exists
      ? ({ method: "PUT", path: this.#path } as const)
      : ({ method: "POST", path: this.#collection } as const);
    return this.#connection.client.send({ ...call, body: lease });
  }
}
