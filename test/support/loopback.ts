import { networkInterfaces } from "node:os";

/** The Pods of a pool share a port, so their stand-ins each need an address. */
const FURTHER_ADDRESSES = ["127.0.0.2", "127.0.0.3", "127.0.0.4"];

/** Linux answers at all of 127.0.0.0/8. Other systems have only the addresses that they list. */
function lacks(ip) {
  const listed = Object.values(networkInterfaces()).flat();
  return process.platform !== "linux" && !listed.some(({ address }) => address === ip);
}

/** Like `describe`, for tests that listen on further loopback addresses. Without those it skips them, and says why. */
export function describeWithAddresses(title, define) {
  const missing = FURTHER_ADDRESSES.filter(lacks);
  if (missing.length === 0) describe(title, define);
  else describe.skip(`${title} (needs ${missing.join(", ")}; on macOS: sudo ifconfig lo0 alias ADDRESS)`, define);
}
