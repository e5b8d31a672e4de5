// The blocks that a request's lists are made of, and the two kinds that have rules across a whole request.
import { FormatError } from "../neutral/fields.js";
import type { CacheMark, MediaPart } from "../neutral/request.js";
import type { Model } from "./models.js";

/** It has exactly one of these keys. */
export interface Block {
  text?: string;
  image?: object;
  document?: { format: string; name: string; source: object };
  reasoningContent?: object;
  toolUse?: object;
  toolResult?: object;
  toolSpec?: object;
  cachePoint?: { type: "default"; ttl?: "1h" };
}

const MAX_CACHE_POINTS = 4;
/** Bedrock takes 200 characters, and a number may be added. */
const MAX_NAME_LENGTH = 180;
const DOCUMENT_FORMATS = new Map([
  ["application/pdf", "pdf"],
  ["text/csv", "csv"],
  ["text/html", "html"],
  ["text/markdown", "md"],
  ["text/plain", "txt"],
  ["application/msword", "doc"],
  ["application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"],
  ["application/vnd.ms-excel", "xls"],
  ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"],
]);
const EXTENSION = new RegExp(`\\.(${[...DOCUMENT_FORMATS.values()].join("|")})$`, "i");

/** The block for a mark, or none if the model would refuse it. */
export function cachePoint(mark: CacheMark | undefined, model: Model): Block[] {
  if (!mark || !model.takesCachePoints) return [];
  return [{ cachePoint: { type: "default", ttl: mark.ttl === "1h" && model.claude >= 4.5 ? "1h" : undefined } }];
}

/**
 * Removes the earliest cache points past Bedrock's limit, as a later point caches what they would have. Bedrock also
 * refuses a point of five minutes before one of an hour.
 */
export function fitCachePoints(lists: Block[][]): void {
  const points = lists.flat().filter((block) => block.cachePoint);
  const lastLong = points.findLastIndex(({ cachePoint: point }) => point?.ttl);
  for (const block of points.slice(0, lastLong + 1)) block.cachePoint = { type: "default", ttl: "1h" };
  const surplus = new Set(points.slice(0, -MAX_CACHE_POINTS));
  for (const list of surplus.size > 0 ? lists : []) {
    for (const block of list.splice(0)) if (!surplus.has(block)) list.push(block);
  }
}

/** Writes the images and documents of one request. */
export function mediaWriter(): (part: MediaPart) => Block {
  const uniqueName = documentNamer();
  return ({ type, source, name = "", field }) => {
    if (source.type === "url") throw new FormatError(field, "is a URL, which Bedrock does not fetch: send the data");
    const bytes = { bytes: source.data };
    const imageFormat = /^image\/(png|jpeg|gif|webp)$/.exec(source.mediaType)?.[1];
    if (imageFormat) return { image: { format: imageFormat, source: bytes } };
    const format = type === "document" && documentFormat(source.mediaType, name);
    if (format) return { document: { format, name: uniqueName(name), source: bytes } };
    throw new FormatError(field, `has the type ${source.mediaType.slice(0, 100)}, which Bedrock does not take`);
  };
}

function documentFormat(mediaType: string, name: string): string | undefined {
  const isText = /^text\/|^application\/(?:json|xml|(?:x-)?yaml)$/.test(mediaType);
  return DOCUMENT_FORMATS.get(mediaType) ?? EXTENSION.exec(name)?.[1]?.toLowerCase() ?? (isText ? "txt" : undefined);
}

/** A name may have only letters, digits, hyphens, brackets and single spaces, and no two may be the same. */
function documentNamer(): (name: string) => string {
  const copies = new Map<string, number>();
  return (fileName) => {
    const words = fileName.slice(0, MAX_NAME_LENGTH).replace(EXTENSION, "");
    const base = words.replace(/[^A-Za-z0-9()[\]-]+/g, " ").trim() || "document";
    let [name, copy] = [base, copies.get(base) ?? 1];
    while (copies.has(name)) name = `${base} (${++copy})`;
    copies.set(name, 1).set(base, copy);
    return name;
  };
}
