import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { freePort, listen } from "../../support/http.js";
import { metricsPage } from "../../support/model-server.js";

const PAGE_BYTES = 55_000;

/** As on vLLM's page, nearly all is histograms. The gauges come last, where a search takes longest to find them. */
function largePage() {
  let page = "";
  for (let line = 0; page.length < PAGE_BYTES; line++) {
    const labels = `engine="0",le="${line % 20}.0",model_name="meta-llama/Llama-3.1-8B-Instruct"`;
    page += `vllm:request_phase_${Math.floor(line / 20)}_seconds_bucket{${labels}} ${line * 37}.0\n`;
  }
  return Buffer.from(page + metricsPage({ running: 3, kvCacheUsage: 0.2, adapters: "a,b" }));
}

/** Model servers that answer at once and keep nothing. Asked with `x-echo-model`, they reply with the body's model. */
export async function startUpstreams(count: number) {
  const [page, port] = [largePage(), await freePort()];
  const state = { scrapes: 0 };
  function answer(request, response) {
    if (request.url === "/metrics") {
      state.scrapes++;
      response.end(page);
    } else if (request.headers["x-echo-model"]) {
      void json(request).then(({ model }) => response.end(model));
    } else {
      request.resume().on("end", () => response.end("{}"));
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
