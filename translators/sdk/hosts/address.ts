import ipaddr from "ipaddr.js";

/** An IP address and a port. */
export interface IpEndpoint {
  ip: string;
  port: number;
}

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;
// Underscores are not legal in host names, but resolvers accept them and Docker Compose hands them out.
const DNS_NAME = /^(?!-)[\w-]{1,63}(?<!-)(?:\.(?!-)[\w-]{1,63}(?<!-))*\.?$/;
// A resolver reads `127.1` and `0x7f000001` as addresses, and `010.0.0.1` as octal.
const NUMERIC_LAST_LABEL = /(?:^|\.)(?:\d+|0x[\da-f]*)\.?$/i;

/** An IP address as Envoy prints it, or `undefined` if the text is not one. Envoy matches some addresses as text. */
export function canonicalIp(text: string): string | undefined {
  if (IPV4.test(text)) return text;
  if (!text.includes(":") || text.includes("%") || !ipaddr.IPv6.isValid(text)) return undefined;
  const address = ipaddr.IPv6.parse(text);
  return address.isIPv4MappedAddress() ? `::ffff:${address.toIPv4Address()}` : address.toRFC5952String();
}

/** Whether text is a name that a resolver would look up, and not take for an address. */
export function isDnsName(text: string): boolean {
  return text.length <= 253 && DNS_NAME.test(text) && !NUMERIC_LAST_LABEL.test(text);
}

/** Whether a number is a TCP port, from 1 to 65535. */
export function isPort(port: number): boolean {
  return Number.isInteger(port) && port >= 1 && port <= 65535;
}

/** Whether a host is a loopback address, `localhost` or a name under it. */
export function isLoopback(host: string): boolean {
  return canonicalIp(host) ? ipaddr.process(host).range() === "loopback" : /(?:^|\.)localhost$/.test(host);
}

/** `host:port`, with brackets around an IPv6 address. The port is left out if it is `defaultPort`. */
export function authority(host: string, port: number, defaultPort?: number): string {
  const bracketed = host.includes(":") ? `[${host}]` : host;
  return port === defaultPort ? bracketed : `${bracketed}:${port}`;
}
