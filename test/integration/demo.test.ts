import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect } from "chai";

describe("the demo", () => {
  it("sends a request through each of the five kinds and by model, and says where it went", async () => {
    const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "test/e2e/demo.ts"]);
    expect(stdout).to.match(/^Static .* "web"$/m);
    expect(stdout).to.match(/^AWS .*:function:hello:\$LATEST, signed by demo-access-key$/m);
    expect(stdout).to.match(/^DynamicForwardProxy .* "some other site"/m);
    expect(stdout).to.match(/^AI .* \/v1\/chat\/completions as gpt-4o-mini/m);
    expect(stdout).to.match(/^LLMServerPool .* llama-idle as support-lora-v2$/m);
    expect(stdout).to.match(/^The list of models .* claude-sonnet-4-5, qwen3$/m);
    expect(stdout).to.match(/^Routing by model .* chose Backend\/default\/claude\/anthropic$/m);
    expect(stdout).to.match(/^A conversion .* \/v1\/messages, .* "Hello from anthropic"$/m);
    expect(stdout).to.match(/^A fallback .* Backend\/default\/claude\/anthropic answered$/m);
  }).timeout(120_000);
});
