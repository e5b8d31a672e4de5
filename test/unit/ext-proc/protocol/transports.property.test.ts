import { Code } from "@connectrpc/connect";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { expect } from "chai";
import fc from "fast-check";
import { proceed } from "../../../../lib/ext-proc/protocol/exchange.js";
import { FrameReader } from "../../../../lib/ext-proc/protocol/grpc-frames.js";
import { framed, serveExchanges, TRANSPORTS } from "../../../support/transports.js";

/** Gives a body back as often as its length says, some of them late, and finishes at a stream's end. */
function begin() {
  return {
    finished: false,
    handle({ request }) {
      const { body = new Uint8Array(1), endOfStream = false } = request.value ?? {};
      this.finished = endOfStream;
      const responses = Array.from({ length: body.length % 3 }, () => proceed("requestBody", { body }));
      return body.length % 2 ? responses : new Promise((resolve) => setImmediate(resolve, responses));
    },
  };
}

const body = fc.oneof(
  { weight: 5, arbitrary: fc.uint8Array({ maxLength: 40 }) },
  fc.nat(150_000).map((length) => Buffer.alloc(length, `${length},`)),
);
const message = fc
  .record({ body, endOfStream: fc.nat(9).map((die) => die === 5) })
  .map((value) => ({ request: { case: "requestBody", value } }));
const frame = fc.oneof(
  { weight: 12, arbitrary: message.map((each) => framed(each)) },
  fc.constant(framed({})),
  fc.tuple(message, fc.nat(255)).map(([each, flags]) => framed(each, flags)),
  fc.uint8Array({ maxLength: 20 }).map((bytes) => encodeEnvelope(0, bytes)),
);
const ending = fc.oneof(
  { weight: 3, arbitrary: fc.constant({ kind: "whole", bytes: new Uint8Array() }) },
  fc.tuple(message, fc.nat()).map(([each, at]) => {
    const bytes = framed(each);
    return { kind: "cut short", bytes: bytes.subarray(0, 1 + (at % (bytes.length - 1))) };
  }),
  fc.integer({ min: 128, max: 255 }).map((high) => ({ kind: "too large", bytes: Uint8Array.of(0, high, 0, 0, 0) })),
);
const cuts = fc.array(fc.oneof(fc.nat(60), fc.nat(300_000)), { maxLength: 12 });

function cut(bytes, places) {
  const ends = [...places.map((place) => place % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

describe("gRPC framing", () => {
  it("gives the same messages however the bytes are cut", () => {
    const property = fc.property(fc.array(body, { maxLength: 6 }), cuts, (messages, places) => {
      const [reader, taken] = [new FrameReader(), []];
      for (const chunk of cut(Buffer.concat(messages.map((each) => encodeEnvelope(0, each))), places)) {
        reader.push(chunk);
        for (let each = reader.take(); each; each = reader.take()) taken.push(each);
      }
      expect(taken.map((each, index) => Buffer.compare(each, messages[index]))).to.deep.equal(messages.map(() => 0));
      expect(reader.isPartial).to.equal(false);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("answers any stream as Connect does, cut anywhere and malformed too", async () => {
    const servers = [
      await serveExchanges(TRANSPORTS["our framing"], begin),
      // Connect never reads the rest of a stream that it has ended, and Node then keeps that stream open.
      await serveExchanges(TRANSPORTS.Connect, begin, { drainTimeoutMs: 0 }),
    ];
    async function feed({ open }, chunks) {
      const { stream, outcome } = open();
      const result = outcome();
      for (const chunk of chunks) if (stream.writable) await new Promise((resolve) => stream.write(chunk, resolve));
      stream.end();
      return result;
    }
    const statuses = new Set();
    const property = fc.asyncProperty(fc.array(frame, { maxLength: 6 }), ending, cuts, async (frames, end, places) => {
      const chunks = cut(Buffer.concat([...frames, end.bytes]), places);
      const [ours, connect] = await Promise.all(servers.map((server) => feed(server, chunks)));
      statuses.add(ours.status);
      if (connect.status === Code.ResourceExhausted) {
        // Connect drops the messages that share a chunk with the prefix of one that is too large.
        const whole = await feed(servers[1], [Buffer.concat(frames)]);
        expect(ours.bytes.equals(whole.bytes)).to.equal(true);
        return void expect(ours.status).to.be.oneOf([whole.status, connect.status]);
      }
      expect(ours.bytes.equals(connect.bytes)).to.equal(true);
      // Connect takes a stream that ends just after a prefix for a whole one.
      const endsAtPrefix = end.kind === "cut short" && end.bytes.length === 5 && connect.status === 0;
      expect(ours.status).to.be.oneOf(endsAtPrefix ? [0, Code.InvalidArgument] : [connect.status]);
    });
    try {
      await fc.assert(property, { seed: 1, numRuns: 150 });
    } finally {
      await Promise.all(servers.map(({ stop }) => stop()));
    }
    expect([...statuses]).to.have.members([0, Code.InvalidArgument, Code.ResourceExhausted, Code.Internal]);
  });
});
