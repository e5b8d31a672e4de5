import { createInterface } from "node:readline";
import { whileBusy } from "./backoff.js";
import type { RawObject } from "./cached-object.js";
import { type ApiCall, ApiError, type Client } from "./client.js";

const PAGE_SIZE = 500;
const LIST_TIMEOUT_MS = 60_000;
const SHORTEST_WATCH_SECONDS = 120;
const WATCH_GRACE_SECONDS = 15;

export interface Collection {
  path: string;
  selectors: ApiCall["query"];
  /** Asks the server to leave out all but `metadata`. */
  metadataOnly: boolean;
}

export type WatchEvent = { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: RawObject };

type WatchLine = WatchEvent | { type: "ERROR"; object: { code: number } };

interface Page {
  metadata: { resourceVersion: string; continue?: string };
  items: RawObject[] | null;
}

/**
 * A consistent list, reduced a page at a time so that the whole objects are never all in memory. If the server is busy,
 * the list goes on from the same page after `wait`.
 */
export async function list<T>(
  client: Client,
  collection: Collection,
  reduce: (object: RawObject) => T,
  wait: (error: unknown) => Promise<void>,
): Promise<{ items: T[]; resourceVersion: string }> {
  const items: T[] = [];
  for (let next: string | undefined; ; ) {
    const call: ApiCall = {
      path: collection.path,
      query: { ...collection.selectors, limit: PAGE_SIZE, continue: next },
      headers: accept(collection, "PartialObjectMetadataList"),
      timeoutMs: LIST_TIMEOUT_MS,
    };
    const page = await whileBusy(() => client.send<Page>(call), wait);
    for (const item of page.items ?? []) items.push(reduce(item));
    next = page.metadata.continue;
    if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
  }
}

/** The events after a version, until the server ends the watch. One that has expired throws an ApiError of 410. */
export async function* watch(
  client: Client,
  collection: Collection,
  after: string,
  onOpen: () => void,
): AsyncGenerator<WatchEvent> {
  const timeoutSeconds = Math.round(SHORTEST_WATCH_SECONDS * (1 + Math.random()));
  const response = await client.open({
    path: collection.path,
    query: { ...collection.selectors, watch: 1, allowWatchBookmarks: 1, resourceVersion: after, timeoutSeconds },
    headers: accept(collection, "PartialObjectMetadata"),
    timeoutMs: (timeoutSeconds + WATCH_GRACE_SECONDS) * 1000,
  });
  try {
    onOpen();
    for await (const line of createInterface({ input: response })) {
      const event = parse(line);
      if (event.type === "ERROR") throw new ApiError(event.object.code, event.object);
      yield event;
    }
  } finally {
    response.on("error", () => {}).destroy();
  }
}

function parse(line: string): WatchLine {
  try {
    return JSON.parse(line);
  } catch {
    throw new Error("a watch event is not JSON");
  }
}

function accept({ metadataOnly }: Collection, as: string): Record<string, string> {
  return metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
}
