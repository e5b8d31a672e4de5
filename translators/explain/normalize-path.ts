import { decodeUnreserved } from "../gateway-api/route/resolve-match.js";

/** A percent sign that begins no escape, and would begin one once the two characters after it are decoded. */
const NESTED_ESCAPE = /%(?![\da-f]{2})(?=(?:[\da-f]|%3\d|%[46][1-6]){2})/gi;

/** A path as Envoy matches and forwards it, under `normalize_path` and, unless `keepSlashes` is set, `merge_slashes`. */
export function normalizePath(path: string, keepSlashes: boolean): string {
  // Envoy takes `..;x` for `..`, as some servers do.
  const plain = path.replace(/(?<=\/\.\.?);[^/]*/g, "").replaceAll("\\", "/");
  const encoded = decodeUnreserved(plain.replace(NESTED_ESCAPE, "%25")).replace(/["<>^`{|}]/g, encodeURIComponent);
  const resolved = withoutDotSegments(encoded);
  if (keepSlashes) return resolved;
  // Envoy keeps a first and a last slash, so a path of slashes alone ends up with two.
  return /^\/{2,}$/.test(resolved) ? "//" : resolved.replace(/\/+/g, "/");
}

function withoutDotSegments(path: string): string {
  const segments = path.split("/").slice(1);
  const kept: string[] = [];
  for (const [index, segment] of segments.entries()) {
    if (segment === "..") kept.pop();
    if (segment !== "." && segment !== "..") kept.push(segment);
    else if (index === segments.length - 1) kept.push("");
  }
  return `/${kept.join("/")}`;
}
