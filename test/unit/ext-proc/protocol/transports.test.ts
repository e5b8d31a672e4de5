import { once } from "node:events";
import { constants } from "node:http2";
import { Code } from "@connectrpc/connect";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { expect } from "chai";
import { proceed } from "../../../../lib/ext-proc/protocol/exchange.js";
import { MAX_MESSAGE_BYTES } from "../../../../lib/ext-proc/protocol/grpc-frames.js";
import { eventually } from "../../../support/eventually.js";
import { framed, serveExchanges, TRANSPORTS } from "../../../support/transports.js";

const MIB = 1024 * 1024;
const body = (text, flags?) => framed({ request: { case: "requestBody", value: { body: Buffer.from(text) } } }, flags);
const echo = ({ request }) => [proceed("requestBody", { body: request.value.body })];
const never = () => new Promise(() => {});
const textsOf = ({ responses }) =>
  responses.map(({ response: { value } }) =>
    value.status ? value.status.code : Buffer.from(value.response.bodyMutation.mutation.value).toString(),
  );

for (const [transport, start] of Object.entries(TRANSPORTS)) {
  describe(`an ext_proc stream over ${transport}`, () => {
    let running;
    afterEach(() => running.stop());

    /** Each exchange echoes bodies, unless `traits` replace that. `seen` tells what became of each. */
    async function serve(traits = {}, options?) {
      const seen = [];
      function begin(metadata, signal) {
        const { handle = echo, ...others } = typeof traits === "function" ? traits(metadata) : traits;
        const record = { metadata, signal, handled: 0, closed: 0 };
        seen.push(record);
        return Object.assign(record, { close: () => record.closed++ }, others, {
          handle(request) {
            record.handled++;
            return handle.call(record, request);
          },
        });
      }
      running = await serveExchanges(start, begin, options);
      /** Resolves once the server has had all that was sent before it, as far as flow control let it through. */
      async function roundTrips() {
        for (let count = 0; count < 20; count++) await new Promise((resolve) => running.session.ping(resolve));
      }
      return { ...running, seen, roundTrips };
    }

    it("answers in order, one message at a time, and ends with OK after the peer", async () => {
      let busy = false;
      async function handle(request) {
        expect(busy).to.equal(false);
        busy = true;
        await new Promise(setImmediate);
        busy = false;
        return echo(request);
      }
      const { open, seen } = await serve({ handle });
      const { stream, outcome } = open({ "x-pool": ["a", "b"] });
      stream.end(Buffer.concat([body("one"), body("two"), body("three")]));
      const result = await outcome();
      expect([result.status, ...textsOf(result)]).to.deep.equal([0, "one", "two", "three"]);
      const [{ metadata, closed, signal }] = seen;
      expect([metadata.get("x-pool"), metadata.has("x-pool")]).to.deep.equal(["a, b", true]);
      expect([metadata.get("constructor"), metadata.has("constructor")]).to.deep.equal([null, false]);
      expect([closed, signal().aborted]).to.deep.equal([1, true]);
    });

    it("ends once its exchange has finished, and handles nothing after that", async () => {
      const { open, seen } = await serve({
        handle(request) {
          this.finished = true;
          return echo(request);
        },
      });
      const { stream, outcome } = open();
      stream.write(Buffer.concat([body("one"), body("two")]));
      const result = await outcome();
      expect([result.status, ...textsOf(result)]).to.deep.equal([0, "one"]);
      expect(seen[0]).to.include({ handled: 1, closed: 1 });
    });

    const overLimit = Buffer.alloc(5);
    overLimit.writeUInt32BE(MAX_MESSAGE_BYTES + 1, 1);
    for (const [fault, headers, bytes, status, message] of [
      ["a message over the limit, at its prefix", {}, overLimit, Code.ResourceExhausted, /2147483648.*2147483647/],
      ["a compression", { "grpc-encoding": "gzip" }, body("x"), Code.Unimplemented, /compression "gzip"/],
      ["a compressed message", {}, body("x", 1), Code.Internal, /compressed/],
      ["a message that is not protobuf", {}, encodeEnvelope(0, Buffer.from([7])), Code.Internal, /illegal tag/],
      ["a bad deadline", { "grpc-timeout": "soon" }, body("x"), Code.InvalidArgument, /grpc.timeout/],
      ["a deadline that has passed", { "grpc-timeout": "0m" }, body("x"), Code.DeadlineExceeded, /time/],
    ]) {
      it(`refuses ${fault}, without waiting for more`, async () => {
        const { open, seen } = await serve();
        const { stream, outcome } = open(headers);
        stream.write(bytes);
        const result = await outcome();
        expect([result.status, result.bytes.length]).to.deep.equal([status, 0]);
        expect(result.message).to.match(message);
        expect(seen.filter(({ handled, closed }) => handled > 0 || closed !== 1)).to.deep.equal([]);
      });
    }

    it("fails if its last message is cut short", async () => {
      const { stream, outcome } = (await serve()).open({ "grpc-encoding": "identity", "grpc-timeout": "1H" });
      stream.end(Buffer.concat([body("one"), body("two").subarray(0, -1)]));
      const result = await outcome();
      expect([result.status, ...textsOf(result)]).to.deep.equal([Code.InvalidArgument, "one"]);
    });

    for (const [when, traits] of [
      ["for a message", {}],
      ["for its exchange", { handle: never }],
    ]) {
      it(`fails at its deadline while it waits ${when}`, async () => {
        const { open, seen } = await serve(traits);
        const { stream, outcome } = open({ "grpc-timeout": "30000u" });
        stream.write(body("one"));
        expect((await outcome()).status).to.equal(Code.DeadlineExceeded);
        expect(seen[0].closed).to.equal(1);
      });
    }

    it("fails, and shows no detail, if its exchange cannot begin or a response cannot be encoded", async () => {
      const { open } = await serve((metadata) =>
        metadata.has("x-bad") ? expect.fail("secret") : { handle: () => [{ secret: true }] },
      );
      for (const { stream, outcome } of [open({ "x-bad": "1" }), open()]) {
        stream.write(body("one"));
        const { status, message } = await outcome();
        expect(status).to.equal(Code.Internal);
        expect(message).not.to.include("secret");
      }
    });

    it("logs what its exchange throws, and answers 500", async () => {
      const errors = [];
      const traits = { handle: () => expect.fail("in handle"), close: () => expect.fail("in close") };
      const { open } = await serve(traits, { logger: { error: ({ err }) => errors.push(err.message) } });
      const { stream, outcome } = open();
      stream.end(body("one"));
      expect(textsOf(await outcome())).to.deep.equal([500]);
      expect(errors).to.deep.equal(["in handle", "in close"]);
    });

    it("is interrupted while it waits, unless it is settled", async () => {
      let interrupt;
      const interruption = new Promise((resolve) => (interrupt = resolve));
      const { open, seen, roundTrips } = await serve((metadata) => ({ interruption, settled: metadata.has("x-done") }));
      const [waiting, settled] = [open(), open({ "x-done": "1" })];
      for (const { stream } of [waiting, settled]) stream.write(body("one"));
      await eventually(() => seen.length === 2 && seen.every(({ handled }) => handled === 1));
      await roundTrips();
      interrupt({ status: 503, body: {} });
      expect(textsOf(await waiting.outcome())).to.deep.equal(["one", 503]);
      settled.stream.end(body("two"));
      expect(textsOf(await settled.outcome())).to.deep.equal(["one", "two"]);
    });

    it("stops a peer that sends and does not read, serves others meanwhile, and then loses nothing", async () => {
      const { open, seen, roundTrips } = await serve();
      const { stream, outcome } = open();
      const texts = Array.from({ length: 48 }, (_, index) => String(index % 10).repeat(MIB / 4));
      for (const text of texts) stream.write(body(text));
      stream.end();
      await eventually(() => seen[0]?.handled > 0);
      await roundTrips();
      expect(seen[0].handled).to.equal(1);
      expect(stream.writableLength).to.be.above(6 * MIB);

      const other = open();
      other.stream.end(body("other"));
      expect(textsOf(await other.outcome())).to.deep.equal(["other"]);
      expect(textsOf(await outcome()).join() === texts.join()).to.equal(true);
    });

    for (const code of ["NO_ERROR", "CANCEL", "INTERNAL_ERROR"]) {
      it(`closes its exchange once at a reset with ${code}, whatever it waits for`, async () => {
        const { open, seen, roundTrips } = await serve((metadata) => (metadata.has("x-slow") ? { handle: never } : {}));
        const [idle, slow, unread] = [open(), open({ "x-slow": "1" }), open()];
        idle.stream.write(body("one"));
        slow.stream.write(body("one"));
        unread.stream.write(body("x".repeat(MIB)));
        await eventually(() => seen.length === 3 && seen.every(({ handled }) => handled === 1));
        await roundTrips();
        const signals = seen.map(({ signal }) => signal());
        expect(signals.some(({ aborted }) => aborted)).to.equal(false);
        for (const { stream } of [idle, slow, unread]) stream.close(constants[`NGHTTP2_${code}`]);
        await eventually(() => seen.every(({ closed }, index) => closed === 1 && signals[index].aborted));
      });
    }

    it("closes its exchange when the connection is lost", async () => {
      const { open, seen, session } = await serve({ handle: never });
      open().stream.write(body("one"));
      await eventually(() => seen[0]?.handled === 1);
      session.destroy();
      await eventually(() => seen[0].closed === 1);
    });

    it("is ended by a closing server as soon as it is settled, and not before", async () => {
      const { open, seen, server, session } = await serve({
        handle(request) {
          this.settled = request.request.value.body.length > 3;
          return echo(request);
        },
      });
      const [early, late] = [open(), open()];
      early.stream.write(body("last"));
      late.stream.write(body("one"));
      await eventually(() => seen.length === 2 && seen.every(({ handled }) => handled === 1));
      const closed = server.close();
      await once(session, "goaway");
      expect((await early.outcome()).status).to.equal(0);
      late.stream.write(body("last"));
      const result = await late.outcome();
      expect([result.status, ...textsOf(result)]).to.deep.equal([0, "one", "last"]);
      await closed;
    });

    it("is ended to free its last body only by the transport that keeps one", async () => {
      const { open, seen, roundTrips } = await serve({ settled: true, handle: () => [] }, { maxPinnedBytes: 50_000 });
      for (const count of [1, 2]) {
        open().stream.write(body("x".repeat(30_000)));
        await eventually(() => seen[count - 1]?.handled === 1);
      }
      await roundTrips();
      expect(seen.map(({ closed }) => closed)).to.deep.equal([transport === "Connect" ? 1 : 0, 0]);
    });

    it("leaves JSON, other methods and other protocols to Connect", async () => {
      const { open } = await serve();
      const json = open({ "content-type": "application/grpc+json" });
      json.stream.end(encodeEnvelope(0, Buffer.from('{"requestBody":{"body":"b25l"}}')));
      expect(JSON.parse((await json.outcome()).bytes.subarray(5)).requestBody.response.bodyMutation.body).to.equal(
        "b25l",
      );
      for (const [headers, status] of [
        [{ ":path": "/other.Service/Method" }, 404],
        [{ ":method": "PUT" }, 405],
        [{ "content-type": "application/grpc-web" }, 415],
      ]) {
        expect((await open(headers).outcome()).metadata[":status"]).to.equal(status);
      }
    });
  });
}
