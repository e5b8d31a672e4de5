import { createSocket } from "node:dgram";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * A name server on loopback. After `delayMs` it says that a name is at 127.0.0.1, or at 127.0.0.2 if it holds "second".
 * It never answers for a name that holds "silent". `resolvers` is for the config of Envoy's c-ares resolver.
 */
export async function startNameServer({ delayMs = 100 } = {}) {
  const socket = createSocket("udp4");
  let isOpen = true;
  socket.on("message", async (query, { port, address }) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    if (question.includes("silent")) return;
    const isForIpv4 = question.readUInt16BE(question.length - 4) === 1;
    const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, Number(isForIpv4), 0, 0, 0, 0]);
    const ip = [127, 0, 0, question.includes("second") ? 2 : 1];
    const record = Buffer.from(isForIpv4 ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...ip] : []);
    await sleep(delayMs);
    if (isOpen) socket.send(Buffer.concat([header, question, record]), port, address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  const resolvers = [{ socketAddress: { address: "127.0.0.1", portValue: socket.address().port } }];
  return {
    /** A bootstrap, as proto JSON, that asks no other server. Its other settings for c-ares stay. */
    usedBy: (bootstrap) => ({
      ...bootstrap,
      typedDnsResolverConfig: {
        name: "envoy.network.dns_resolver.cares",
        typedConfig: {
          "@type": "type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig",
          ...bootstrap.typedDnsResolverConfig?.typedConfig,
          resolvers,
        },
      },
    }),
    close() {
      isOpen = false;
      socket.close();
    },
  };
}
