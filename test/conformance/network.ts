import { execFile, spawn } from "node:child_process";
import { promisify } from "node:util";
import { eventually } from "../support/eventually.js";

/** The address of the Service `kubernetes`, which the API server's certificate names. */
export const API_SERVER_ADDRESS = "10.96.0.1";
const NODE_ADDRESS = "10.244.0.1";

const ip = (command) => promisify(execFile)("ip", command.split(" "));
let pods = 0;

/** Makes the bridge that joins the Pods to each other and to this namespace, which plays their node. */
export async function createNetwork() {
  await ip("link set lo up");
  await ip(`address add ${API_SERVER_ADDRESS}/32 dev lo`);
  // Without an address of its own a bridge takes its lowest port's, which changes under the Pods as others come and go.
  await ip("link add pods address 02:00:00:00:00:01 up type bridge");
  await ip(`address add ${NODE_ADDRESS}/16 dev pods`);
}

/** Runs a command in a new network namespace on the bridge. The namespace and its link go when the process ends. */
export function spawnOnBridge(command, env) {
  const number = ++pods;
  const [link, address] = [`pod${number}`, `10.244.${1 + (number >> 8)}.${number & 255}`];
  const script = [
    "ip link set lo up",
    `ip link add eth0 type veth peer name ${link} netns ${process.pid}`,
    `ip address add ${address}/16 dev eth0`,
    "ip link set eth0 up",
    `ip route add default via ${NODE_ADDRESS}`,
    // The command waits until the other end of the link is on the bridge.
    "read connected",
    'exec "$@"',
  ].join(" && ");
  const child = spawn("unshare", ["--net", "sh", "-c", script, "sh", ...command], {
    env: { PATH: process.env.PATH, ...env },
  });
  const connected = eventually(() => ip(`link set ${link} master pods up`)).then(() => child.stdin.end("\n"));
  return { child, address, connected };
}
