import { FormatError } from "./fields.js";
import type { MediaPart } from "./request.js";

type Source = MediaPart["source"];

const TYPES = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["heic", "image/heic"],
  ["heif", "image/heif"],
  ["pdf", "application/pdf"],
]);

/** Reads a URL that may be a data URL. */
export function sourceOf(url: string, field: string): Source {
  if (!/^data:/i.test(url)) return { type: "url", url };
  const [head, type] = /^data:([^;,]{1,255})(?:;[^;,]{1,255}){0,8};base64,/i.exec(url) ?? [];
  if (!head || !type) throw new FormatError(field, "must be a data URL of the form data:TYPE;base64,DATA");
  return { type: "base64", mediaType: type.toLowerCase().replace("/jpg", "/jpeg"), data: url.slice(head.length) };
}

export function urlOf(source: Source): string {
  return source.type === "url" ? source.url : `data:${source.mediaType};base64,${source.data}`;
}

/** The stated type, or else the one that the URL's extension suggests. */
export function mediaTypeOf(source: Source): string | undefined {
  if (source.type === "base64" || source.mediaType) return source.mediaType;
  const path = source.url.split(/[?#]/, 1)[0] ?? "";
  return TYPES.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
}
