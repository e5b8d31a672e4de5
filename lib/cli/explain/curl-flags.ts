import { createReadStream } from "node:fs";
import type { ExplainRequest } from "../../../translators/explain/explanation.js";
import { DocumentError } from "../../manifests/flaw.js";
import { Limit } from "../../manifests/limits.js";
import { drain } from "../../manifests/read-text.js";
import { codeOf, UserError } from "../../runtime/errors.js";
import { printable } from "../print-diagnostics.js";

export interface CurlFlags {
  url?: string;
  request?: string;
  header?: string[];
  data?: string[];
}

/** The request that curl would send for these flags, but for its User-Agent. Throws a UserError. */
export async function requestOf({ url, request: method, header = [], data = [] }: CurlFlags): Promise<ExplainRequest> {
  if (url === undefined) throw new UserError("there is nothing to explain; give a request with --url, or --graph");
  const headers = new Map<string, string[]>();
  for (const [index, line] of header.entries()) {
    // `Name:` keeps a default header from being sent, and `Name;` sends an empty one.
    const [, name, value] = /^([^:;]+)(?::(.*)|;)$/s.exec(line) ?? [];
    if (!name) throw new UserError(`header ${index + 1} has no name and colon; write -H 'Name: value'`);
    const values = value?.trim() === "" ? [] : [value ?? ""];
    // Without quotes, the value would be taken for a path, and shown in the error about that path.
    const isCutOff = values.length === 0 || /^(?:Basic|Bearer)$/i.test(value ?? "");
    if (isCutOff && !/^(?:accept|content-type)$/i.test(name))
      throw new UserError(`header ${index + 1} has no value; put all of it in quotes, as in -H 'Name: value'`);
    headers.set(name.toLowerCase(), [...(headers.get(name.toLowerCase()) ?? []), ...values]);
  }
  const parts = await Promise.all(data.map(readData));
  const joined = parts.flatMap((part, index) => (index > 0 ? [Buffer.from("&"), part] : [part]));
  const body = parts.length > 0 ? Buffer.concat(joined) : undefined;
  const defaults = { accept: "*/*", ...(body && { "content-type": "application/x-www-form-urlencoded" }) };
  return { url, method, headers: { ...defaults, ...Object.fromEntries(headers) }, body };
}

/** A file is taken as it is, as by curl's `--data-binary`, so that it may be compressed or a multipart form. */
async function readData(data: string): Promise<Buffer> {
  if (!data.startsWith("@")) return Buffer.from(data);
  try {
    return await drain(data === "@-" ? process.stdin : createReadStream(data.slice(1)));
  } catch (error) {
    const fault =
      error instanceof DocumentError
        ? `is larger than the limit of ${Limit.Bytes / 2 ** 20} MiB; give a smaller one`
        : `cannot be read (${codeOf(error)}); check the path`;
    throw new UserError(printable(`the body ${data} ${fault}`));
  }
}
