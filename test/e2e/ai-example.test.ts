import { readFileSync } from "node:fs";
import { expect } from "chai";
import { parseManifests } from "../../lib/index.js";
import { freePort, send } from "../support/http.js";
import { startProvider } from "../support/provider.js";
import { serveObjects } from "../support/serve-objects.js";

const EXAMPLE = new URL("../../fixtures/examples/ai-failover.yaml", import.meta.url);

describe("the ai-failover example", () => {
  let local;
  let openai;
  let port;
  let serve;

  before(async () => {
    local = await startProvider({ name: "local" });
    openai = await startProvider({ token: "s3cret-from-the-environment" });
    const { objects } = parseManifests(readFileSync(EXAMPLE, "utf8"));
    const members = objects[0].spec.ai.multipool.priorities.flatMap(({ pool }) => pool);
    for (const [index, member] of members.entries()) {
      member.hostOverride = { host: "127.0.0.1", port: [local, openai][index].port };
    }
    port = await freePort();
    serve = await serveObjects(objects, ["--port", `8080=${port}`, "--secret", "openai:Authorization=OPENAI_API_KEY"], {
      env: { OPENAI_API_KEY: openai.token },
    });
  });

  after(async () => {
    await serve?.stop();
    await Promise.all([local.close(), openai.close()]);
  });

  it("uses the local server without a key, and OpenAI with the environment's once that is down", async () => {
    async function chat() {
      const body = { messages: [{ role: "user", content: "Hello" }] };
      const { model, choices } = (await send({ port, path: "/v1/chat/completions", body })).json();
      return [model, choices[0].message.content];
    }
    expect(await chat()).to.deep.equal(["llama3.2", "Hello from local"]);
    await local.close();
    expect(await chat()).to.deep.equal(["gpt-4o-mini", "Hello from openai"]);
    await serve.stop();
    expect(serve.stdout + serve.stderr).not.to.include("s3cret");
  });
});
