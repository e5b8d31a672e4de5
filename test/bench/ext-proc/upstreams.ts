import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, listen } from "../../support/http.js";
import { metricsPage } from "../../support/model-server.js";
import { STREAMS, USAGE } from "./events.js";

const PAGE_BYTES = 55_000;
/** A fast model's pace. Without a gap Envoy would read many events at once, and send them on as one. */
const EVENT_GAP_MS = 10;
const REPLY = JSON.stringify({ usage: { prompt_tokens: USAGE.input, completion_tokens: USAGE.output } });

/** As on vLLM's page, nearly all is histograms. The gauges come last, where a search takes longest to find them. */
function largePage() {
  let page = "";
  for (let line = 0; page.length < PAGE_BYTES; line++) {
    const labels = `engine="0",le="${line % 20}.0",model_name="meta-llama/Llama-3.1-8B-Instruct"`;
    page += `vllm:request_phase_${Math.floor(line / 20)}_seconds_bucket{${labels}} ${line * 37}.0\n`;
  }
  return Buffer.from(page + metricsPage({ running: 3, kvCacheUsage: 0.2, adapters: "a,b" }));
}

async function stream(response, events: string[], isPaced: boolean) {
  response.setHeader("content-type", "text/event-stream");
  if (!isPaced) return void response.end(events.join(""));
  for (const event of events) {
    await sleep(EVENT_GAP_MS);
    response.write(event);
  }
  response.end();
}

/**
 * Model servers that keep nothing, and answer at once unless they are asked for events. Asked with `x-echo-model`, they
 * reply with the body's model.
 */
export async function startUpstreams(count: number) {
  const [page, port] = [largePage(), await freePort()];
  const state = { scrapes: 0 };
  function answer(request, response) {
    if (request.url === "/metrics") {
      state.scrapes++;
      response.end(page);
    } else if (request.headers["x-echo-model"]) {
      void json(request).then(({ model }) => response.end(model));
    } else if (request.headers.accept === "text/event-stream") {
      request.resume().on("end", () => stream(response, STREAMS[request.url], !request.headers["x-at-once"]));
    } else {
      request.resume().on("end", () => response.setHeader("content-type", "application/json").end(REPLY));
    }
  }
  const servers = await Promise.all(
    Array.from({ length: count }, async (_, index) => {
      const server = createServer({ keepAliveTimeout: 0 }, answer);
      return { name: `pod-${index}`, ...(await listen(server, { host: `127.0.0.${index + 1}`, port })) };
    }),
  );
  return Object.assign(state, { servers, port, close: () => Promise.all(servers.map(({ close }) => close())) });
}
