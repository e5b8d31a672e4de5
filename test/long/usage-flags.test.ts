import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { toYaml } from "../bench/workload.js";
import { aiBackend, member } from "../support/ai-backends.js";
import { startServe } from "../support/command.js";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { gateway, routeTo } from "../support/objects.js";
import { startProvider } from "../support/provider.js";
import { temporaryFolder } from "../support/temporary-folder.js";

describe("serve with --request-log and --without-stream-usage", () => {
  let provider;
  let serve;
  after(() => Promise.all([serve?.stop(), provider?.close()]));

  it("logs each request, and asks only the unlisted backend for usage", async () => {
    provider = await startProvider({ token: "key" });
    const [port, file] = [await freePort(), join(temporaryFolder(), "manifests.yaml")];
    const backends = ["asked", "listed"].map((name) => aiBackend(name, member(provider)));
    writeFileSync(
      file,
      toYaml([gateway("gateway", [{ port }]), ...backends, ...backends.map((each) => routeTo(each))]),
    );
    serve = await startServe([file, "--request-log", "--without-stream-usage", "backend_default_listed_0"]);

    const body = { model: "m", stream: true, messages: [] };
    for (const name of ["asked", "listed"]) await send({ port, path: `/${name}/v1/chat/completions`, body });
    const lines = () => (serve.stderr.match(/^.*"LLM request".*$/gm) ?? []).map((line) => JSON.parse(line));
    await eventually(() => lines().length === 2);
    expect(provider.requests.map(({ json }) => json.stream_options)).to.eql([{ include_usage: true }, undefined]);
    expect(lines().map(({ backend, estimated }) => [backend, estimated])).to.eql([
      ["backend_default_asked_0", undefined],
      ["backend_default_listed_0", true],
    ]);
  });
});
