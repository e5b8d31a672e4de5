import { isIP } from "node:net";
import type { RedisOptions } from "iovalkey";
import { messageOf } from "../../runtime/errors.js";
import { RESERVE, SETTLE } from "./store-scripts.js";

export type StoreAddress = Pick<RedisOptions, "host" | "port" | "db" | "username" | "password" | "tls">;

/** One connection to Valkey or Redis. Its first failure ends it, and every later call rejects with that failure. */
export interface StoreConnection {
  run(script: "reserve" | "settle", keys: string[], args: (string | number)[]): Promise<unknown>;
  close(): void;
}

const CONNECT_TIMEOUT_MS = 3000;

/** @throws RangeError, which never quotes the URL, since a password may be anywhere in a mistyped one. */
export function parseStoreUrl(text: string, password?: string): StoreAddress {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const db = url && /^\/?(\d{0,5})$/.exec(url.pathname)?.[1];
  const username = percentDecode(url?.username);
  const isSound = url?.hostname && /^rediss?:$/.test(url.protocol) && !url.search && !url.hash;
  if (!isSound || db === undefined || username === undefined || url.password) {
    const form = "redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS";
    throw new RangeError(`the budget store's URL cannot be used; write ${form}, and give the password apart`);
  }
  if (username && !password) throw new RangeError("the budget store's URL names a user; give that user's password too");
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const tls = url.protocol === "rediss:" ? { servername: isIP(host) ? undefined : host } : undefined;
  return { host, port: Number(url.port || 6379), db: Number(db), username, password, tls };
}

function percentDecode(text = ""): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

/** `onFailure` is called when an open connection fails, even while it is idle. */
export async function connectToStore(
  address: StoreAddress,
  { timeoutMs, signal, onFailure }: { timeoutMs: number; signal: AbortSignal; onFailure(): void },
): Promise<StoreConnection> {
  const { Redis } = await import("iovalkey");
  signal.throwIfAborted();
  const client = new Redis({
    ...address,
    family: 0,
    lazyConnect: true,
    // The client's own reconnection would send commands again, and goes on in database 0 if it cannot select ours.
    retryStrategy: () => null,
    enableOfflineQueue: false,
    disconnectTimeout: 0,
    scripts: { reserve: { lua: RESERVE }, settle: { lua: SETTLE } },
  });
  const scripts = client as unknown as Record<"reserve" | "settle", (...args: unknown[]) => Promise<unknown>>;
  let failure: Error | undefined;

  /** The client's errors hold the command that failed, and a server may quote it: for AUTH, that is the password. */
  function fail(error: unknown): Error {
    if (failure) return failure;
    const message = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    const reason = message.replace(/, with args beginning with.*/s, "");
    failure = new Error(address.password ? reason.replaceAll(address.password, "[redacted]") : reason);
    client.disconnect();
    onFailure();
    return failure;
  }
  const close = () => void fail("the connection was closed");
  const rethrow = (error: unknown) => Promise.reject(fail(error));
  client.on("error", fail).on("end", close);

  signal.addEventListener("abort", close);
  await within(Math.max(CONNECT_TIMEOUT_MS, timeoutMs), client.connect())
    .catch(rethrow)
    .finally(() => signal.removeEventListener("abort", close));
  return {
    run: (script, keys, args) =>
      failure ? Promise.reject(failure) : within(timeoutMs, scripts[script](keys.length, keys, args)).catch(rethrow),
    close,
  };
}

export function within<T>(ms: number, answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // Timers run before sockets are read, so after a busy spell of our own the answer may be there already.
    const timer = setTimeout(() => setImmediate(() => reject(new Error(`no answer in ${ms} ms`))), ms);
    answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
