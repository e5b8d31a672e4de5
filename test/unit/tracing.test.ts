import { expect } from "chai";
import { createHostTranslator, serialize, translate } from "../../lib/index.js";
import { parseOtlpEndpoint } from "../../translators/sdk/hosts/otlp-endpoint.js";
import { aiBackend, member, withRoutes } from "../support/ai-backends.js";
import { gateway } from "../support/objects.js";

describe("an OTLP endpoint", () => {
  for (const [text, meaning] of Object.entries({
    collector: "grpc collector 4317",
    "Collector.Monitoring:14317": "grpc collector.monitoring 14317",
    "[0::1]:4317": "grpc ::1 4317",
    "http://collector:4317/": "grpc collector 4317",
    "https://collector:4317": "grpc collector 4317 TLS",
    "grpc://collector:4318": "grpc collector 4318",
    "grpcs://otlp.example.com": "grpc otlp.example.com 443 TLS",
    "collector:4318": "http collector 4318 /v1/traces",
    "http://collector": "http collector 80 /v1/traces",
    "http://10.0.0.1:4317/v1/traces": "http 10.0.0.1 4317 /v1/traces",
    "HTTPS://otlp.example.com/otlp/": "http otlp.example.com 443 /otlp/v1/traces TLS",
  })) {
    it(`reads ${text} as ${meaning}`, () => {
      const { protocol, host, port, path, tls } = parseOtlpEndpoint(text);
      expect([protocol, host, port, path, tls?.verify && "TLS"].filter(Boolean).join(" ")).to.equal(meaning);
    });
  }

  it("is refused with its fault, and without its text", () => {
    for (const [otlpEndpoint, fault] of [
      ["", "no valid host"],
      ["127.1:4317", "no valid host"],
      ["collector:0", "no valid port"],
      ["collector:70000", "not a URL"],
      ["udp://collector:4317", "scheme"],
      ["grpc://collector/v1/traces", "a path"],
      ["https://me:hunter2@collector", "a password"],
      ["https://collector/v1/traces?key=hunter2", "a query"],
      [`https://collector/${"a".repeat(2048)}`, "longer than 2048"],
    ]) {
      expect(() => translate([], { otlpEndpoint }), otlpEndpoint)
        .to.throw(RangeError, fault)
        .with.property("message")
        .that.does.not.include("hunter2");
    }
  });
});

describe("the options of tracing", () => {
  const objects = [gateway("gateway", [{ port: 80 }]), ...withRoutes([aiBackend("openai", member({ token: "t" }))])];

  it("refuses a ratio or a service name that Envoy could not keep to", () => {
    for (const traceSampleRatio of [-0.1, 1e-7, 50, Number.NaN]) {
      expect(() => translate([], { traceSampleRatio })).to.throw(RangeError, "sample ratio");
    }
    for (const traceServiceName of ["", "a\nb", "a".repeat(256)]) {
      expect(() => translate([], { traceServiceName })).to.throw(RangeError, "service name");
    }
  });

  it("leaves no mark without an endpoint, even after a translation that had one", () => {
    const marks = /opentelemetry|collector|emit_?client_?span|envoy_backends\.trace/gi;
    expect(serialize(translate(objects, { otlpEndpoint: "collector" }))).to.match(marks);
    expect(serialize(translate(objects, { traceSampleRatio: 0.5 })).match(marks)).to.equal(null);
  });

  it("gives a host with its own listeners the tracer and the collector's cluster", () => {
    const { tracing, clusters } = createHostTranslator({ otlpEndpoint: "collector" }).translate([], []);
    expect(tracing.provider.name).to.equal("envoy.tracers.opentelemetry");
    expect(clusters.map(({ name }) => name)).to.deep.equal(["envoy_backends_collector"]);
    expect(createHostTranslator().translate([], [])).to.not.have.property("tracing");
  });
});
