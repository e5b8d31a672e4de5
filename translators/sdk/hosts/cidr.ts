import ipaddr from "ipaddr.js";
import { canonicalIp } from "./address.js";

/** A range of IP addresses. `ip` is in canonical form. */
export interface Cidr {
  ip: string;
  prefixLength: number;
}

/** Where a Backend could reach the gateway's own sockets or a cloud's metadata service. */
const LOCAL_RANGES = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "::/128", "::1/128", "fe80::/10"];
/** EC2's metadata service has an IPv6 address that is not link-local. */
const METADATA_RANGES = ["fd00:ec2::254/128"];

/** Reads a range such as `10.0.0.0/8` or `fd00::/8`. It is `undefined` for any other text. */
export function parseCidr(text: string): Cidr | undefined {
  const [, address = "", digits] = /^(.+)\/(\d{1,3})$/.exec(text) ?? [];
  const ip = canonicalIp(address);
  const prefixLength = Number(digits);
  return ip !== undefined && prefixLength <= (isV6(ip) ? 128 : 32) ? { ip, prefixLength } : undefined;
}

/**
 * The ranges that the address guard refuses, given the option `allowCidrs`. Each IPv4 range comes in its IPv4-mapped
 * form too.
 */
export function refusedRanges(allowed: readonly string[]): Cidr[] {
  const parseAll = (texts: readonly string[]) => texts.flatMap((text) => parseCidr(text) ?? []);
  const refused = parseAll(allowed).reduce(
    (ranges, hole) => ranges.flatMap((range) => subtract(range, hole)),
    parseAll([...LOCAL_RANGES, ...METADATA_RANGES]),
  );
  const mapped = refused.filter(({ ip }) => !isV6(ip));
  return [
    ...refused,
    ...mapped.map(({ ip, prefixLength }) => ({ ip: `::ffff:${ip}`, prefixLength: prefixLength + 96 })),
  ];
}

export function isInRanges(address: string, ranges: readonly string[]): boolean {
  const one = parseCidr(`${address}/${isV6(address) ? 128 : 32}`);
  return ranges.map(parseCidr).some((range) => one && range && contains(range, one));
}

function isV6(ip: string): boolean {
  return ip.includes(":");
}

function contains(outer: Cidr, inner: Cidr): boolean {
  if (isV6(outer.ip) !== isV6(inner.ip) || outer.prefixLength > inner.prefixLength) return false;
  return ipaddr.parse(inner.ip).match(ipaddr.parse(outer.ip), outer.prefixLength);
}

function subtract(range: Cidr, hole: Cidr): Cidr[] {
  if (contains(hole, range)) return [];
  return contains(range, hole) ? halves(range).flatMap((half) => subtract(half, hole)) : [range];
}

function halves({ ip, prefixLength }: Cidr): Cidr[] {
  const bytes = ipaddr.parse(ip).toByteArray();
  const upper = bytes.map((byte, index) => (index === prefixLength >> 3 ? byte | (0x80 >> (prefixLength & 7)) : byte));
  return [ip, ipaddr.fromByteArray(upper).toString()].map((start) => ({ ip: start, prefixLength: prefixLength + 1 }));
}
