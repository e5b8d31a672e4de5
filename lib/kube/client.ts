import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { json } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";
import { textAt, valueAt } from "../../schemas/admission/json.js";
import { codeOf, messageOf } from "../runtime/errors.js";
import { createCredentials } from "./credentials.js";
import type { Credential } from "./exec-plugin.js";

const ANSWER_TIMEOUT_MS = 15_000;
const KEEP_ALIVE_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 300_000;

/** The API server's refusal. */
export class ApiError extends Error {
  override name = "ApiError";
  readonly status: number;
  /** How long the server asked us to wait, if it did. */
  readonly retryAfterMs: number | undefined;

  /** `body` is the Status that an answer or a watch's ERROR event holds, and `retryAfter` is the answer's header. */
  constructor(status: number, body: unknown, retryAfter = `${valueAt(body, "details", "retryAfterSeconds") ?? ""}`) {
    super(textAt(body, "message") || `HTTP ${status}`);
    this.status = status;
    const ms = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
    this.retryAfterMs = Number.isNaN(ms) ? undefined : Math.max(0, Math.min(ms, LONGEST_RETRY_AFTER_MS));
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Whether the server is up but has no room for the call, so that the same call will work later. */
export function isBusy(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.status === 429 || (error.status >= 500 && error.retryAfterMs !== undefined);
}

export interface ApiCall {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  body?: object;
  /** The longest silence from the server. */
  timeoutMs?: number;
}

export interface Client {
  readonly server: string;
  /** Resolves when the headers have arrived. It throws an ApiError for a status of 400 or more. */
  open(call: ApiCall): Promise<http.IncomingMessage>;
  send<T>(call: ApiCall): Promise<T>;
  /** Resolves with `undefined` if there is no such object. */
  find<T>(path: string): Promise<T | undefined>;
  /** Fails the calls under way, and all later ones. */
  close(): void;
}

/**
 * Plain JSON calls, with the kubeconfig's credentials, trust and proxy. client-node's own API classes would turn times
 * into Dates and open a connection for every call, and its watch hangs for ever on a silent server.
 */
export function createClient(kubeConfig: KubeConfig): Client {
  const cluster = kubeConfig.getCurrentCluster();
  if (!cluster) throw new RangeError("the kubeconfig has no current cluster");
  const server = cluster.server.replace(/\/$/, "");
  const transport = server.startsWith("http:") ? http : https;
  const agent = new transport.Agent({ keepAlive: true });
  const underWay = new Set<http.ClientRequest>();
  const closer = new AbortController();
  const credentials = createCredentials(kubeConfig, cluster, closer.signal);

  /** A call that is answered 401 has had no effect, so even a write can be repeated with a new credential. */
  async function open(call: ApiCall): Promise<http.IncomingMessage> {
    const credential = await credentials.current();
    return openWith(credential, call).catch(async (error) => {
      const renewed = hasStatus(error, 401) ? await credentials.current(credential) : credential;
      if (renewed === credential) throw error;
      return openWith(renewed, call);
    });
  }

  async function openWith(credential: Credential, call: ApiCall): Promise<http.IncomingMessage> {
    const { method = "GET", timeoutMs = ANSWER_TIMEOUT_MS } = call;
    const body = call.body && JSON.stringify(call.body);
    // Node frames the body of a DELETE only if it is told the length.
    const content = body && { "content-type": "application/json", "content-length": Buffer.byteLength(body) };
    const headers = { accept: "application/json", "user-agent": "envoy-backends", ...content };
    const options: https.RequestOptions = { method, headers: { ...headers, ...call.headers } };
    await credentials.apply(credential, options);
    if (closer.signal.aborted) throw new Error("the client is closed");
    const request = transport.request(urlOf(server, call), {
      ...options,
      ...(!cluster?.proxyUrl && { agent }),
      timeout: timeoutMs,
    });
    underWay.add(request);
    request.on("close", () => underWay.delete(request));
    request.on("socket", (socket) => socket.setKeepAlive(true, KEEP_ALIVE_MS));
    request.on("timeout", () => request.destroy(new Error(`no answer for ${timeoutMs / 1000} s`)));
    // After the headers, a failure reaches the reader through the response.
    request.on("error", () => {});
    request.end(body);
    const [response] = (await once(request, "response")) as [http.IncomingMessage];
    const { statusCode = 0 } = response;
    if (statusCode < 400) return response;
    throw new ApiError(statusCode, await json(response).catch(() => undefined), response.headers["retry-after"]);
  }

  const send = async <T>(call: ApiCall) => readJson<T>(await open(call));
  return {
    server,
    open,
    send,
    find: <T>(path: string) =>
      send<T>({ path }).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error))),
    close() {
      closer.abort();
      for (const request of underWay) request.destroy();
      agent.destroy();
    },
  };
}

/** A parser's own message would quote the text, which may hold a secret. */
export async function readJson<T>(response: http.IncomingMessage): Promise<T> {
  try {
    return (await json(response)) as T;
  } catch (error) {
    throw error instanceof SyntaxError ? new Error("the answer is not JSON") : error;
  }
}

/** One line. A connection that failed at several addresses has a code and no message. */
export function causeOf(error: unknown): string {
  return (messageOf(error) || codeOf(error) || "unknown failure").trim().replace(/\s*\n\s*/g, " ");
}

function urlOf(server: string, { path, query = {} }: ApiCall): URL {
  const url = new URL(server + path);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
  return url;
}
