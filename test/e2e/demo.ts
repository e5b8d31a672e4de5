// `npm start`: serves the example manifests with the real Envoy, and sends a request through each kind of backend.
// Then it shows routing by model, a conversion and a fallback.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { startServe } from "../support/command.js";
import { startEchoServer } from "../support/echo-server.js";
import { eventually } from "../support/eventually.js";
import { freePort, send } from "../support/http.js";
import { startLambda } from "../support/lambda.js";
import { startModelServer } from "../support/model-server.js";
import { startProvider } from "../support/provider.js";

const FIVE_KINDS = "fixtures/examples/five-kinds.yaml";
const ONE_ENDPOINT = "fixtures/examples/one-endpoint.yaml";
const chat = (model) => ({ model, messages: [{ role: "user", content: "Hello" }] });

const [kindsPort, modelsPort, podPort] = [await freePort(), await freePort(), await freePort()];
const web = await startEchoServer({ name: "web" });
const site = await startEchoServer({ name: "some other site" });
const provider = await startProvider({ token: "demo-openai-key" });
const claude = await startProvider({ kind: "anthropic", token: "demo-anthropic-key" });
const keys = [{ accessKeyId: "demo-access-key", secretAccessKey: "demo-secret-key" }];
const lambda = await startLambda({ keys, handler: () => ({ status_code: 200, body: "Hello" }) });
const idle = await startModelServer({ name: "llama-idle", port: podPort });
// macOS has only one loopback address, and so gets one Pod.
const load = { waiting: 30, running: 60, kvCacheUsage: 0.95 };
const busy = await startModelServer({ name: "llama-busy", host: "127.0.0.2", port: podPort, load }).catch(() => {});
const pods = busy ? [idle, busy] : [idle];

const KINDS = [
  {
    title: "Static",
    request: { path: "/static" },
    where: (response) => `the server "${response.json().name}"`,
  },
  {
    title: "AWS",
    request: { path: "/lambda" },
    where: () => `${lambda.invocations[0].arn}, signed by ${lambda.invocations[0].accessKeyId}`,
  },
  {
    title: "DynamicForwardProxy",
    request: { path: "/proxy", headers: { host: `127.0.0.1:${site.port}` } },
    where: (response) => `"${response.json().name}", which the Host header named`,
  },
  {
    title: "AI",
    request: { path: "/ai/v1/chat/completions", body: chat("anything") },
    where: () => `OpenAI's ${provider.requests[0].url} as ${modelOf(provider)}, with the gateway's key`,
  },
  {
    title: "LLMServerPool",
    request: { path: "/v1/chat/completions", body: chat("support-bot") },
    where: () =>
      pods.filter(({ requests }) => requests.length > 0).map((pod) => `the Pod ${pod.name} as ${modelOf(pod)}`),
  },
];

const memberOf = ({ headers }) => headers["x-envoy-backends-member"];

const MODELS = [
  {
    title: "The list of models",
    request: { path: "/v1/models" },
    where: (response) =>
      response
        .json()
        .data.map(({ id }) => id)
        .join(", "),
  },
  {
    title: "Routing by model",
    request: { path: "/v1/messages", body: { ...chat("claude-sonnet-4-5"), max_tokens: 100 } },
    where: (response) => `"claude-sonnet-4-5" chose ${memberOf(response)}`,
  },
  {
    title: "A conversion",
    request: { path: "/v1/responses", body: { model: "claude-sonnet-4-5", input: "Hello" } },
    where: (response) =>
      `Anthropic's ${claude.requests.at(-1).url}, and back as OpenAI's: "${response.json().output[0].content[0].text}"`,
  },
  {
    title: "A fallback",
    request: { path: "/v1/chat/completions", body: chat("qwen3") },
    where: (response) => `"qwen3" chose a pool with no Pods, and ${memberOf(response)} answered`,
  },
];

const EXAMPLES = [
  { file: FIVE_KINDS, port: kindsPort, steps: KINDS },
  { file: ONE_ENDPOINT, port: modelsPort, steps: MODELS },
];

function modelOf({ requests }) {
  return JSON.parse(requests[0].body).model;
}

/** An example, with the ports that the stand-ins got. */
function manifests(file) {
  const ports = { 9001: web.port, 9002: lambda.port, 9003: provider.port, 9004: podPort, 9005: claude.port };
  const documents = readFileSync(file, "utf8").split("---\n");
  const present = documents.filter((text) => busy || !text.includes("llama-busy"));
  return present.join("---\n").replace(/\b900\d\b/g, (written) => ports[written]);
}

const folder = mkdtempSync(join(tmpdir(), "demo-"));
let serve;
try {
  for (const { file } of EXAMPLES) writeFileSync(join(folder, basename(file)), manifests(file));
  const ports = ["--port", `8080=${kindsPort}`, "--port", `8081=${modelsPort}`];
  serve = await startServe([folder, ...ports, "--allow-cidr", "127.0.0.1/32"]);
  await eventually(() => pods.every(({ scrapes }) => scrapes > 0));
  for (const { file, port, steps } of EXAMPLES) {
    console.log(`\nEnvoy is serving ${file} on 127.0.0.1:${port}, in front of local stand-in servers.\n`);
    for (const { title, request, where } of steps) {
      const response = await send({ port, ...request });
      if (response.status !== 200) throw new Error(`${title}: ${response.status} ${response.text}\n${serve.stderr}`);
      console.log(`${title.padEnd(20)} ${request.path.padEnd(24)} -> ${where(response)}`);
    }
  }
} finally {
  await serve?.stop();
  await Promise.all([web, site, provider, claude, lambda, ...pods].map((server) => server.close()));
  rmSync(folder, { recursive: true });
}
