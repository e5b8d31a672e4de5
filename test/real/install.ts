import { existsSync, mkdirSync } from "node:fs";
import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { fromCondaForge } from "../support/conda.js";
import { toGguf } from "./gguf.js";

const CACHE = fileURLToPath(new URL("../../.cache", import.meta.url));
const BUILD = "9222";
const PROMETHEUS = "2.34.0";
const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** The path of `llama-server`: the one in LLAMA_SERVER, or conda-forge's, which takes about 1 GB of .cache. */
export function llamaServerBinary() {
  if (process.env.LLAMA_SERVER) return existing("LLAMA_SERVER");
  const cure = "Set LLAMA_SERVER to the path of llama.cpp's llama-server";
  const bin = fromCondaForge(`llama.cpp-${BUILD}`, [`llama.cpp=${BUILD}=cpu*`], `${cure}.`);
  if (!bin) throw new Error(`These tests need llama.cpp. ${cure}, or install micromamba, mamba or conda.`);
  return join(bin, "llama-server");
}

/** The path of Prometheus: the one in PROMETHEUS_BIN, or conda-forge's. */
export function prometheusBinary() {
  if (process.env.PROMETHEUS_BIN) return existing("PROMETHEUS_BIN");
  const cure = "Set PROMETHEUS_BIN to the path of prometheus";
  const bin = fromCondaForge(`prometheus-${PROMETHEUS}`, [`prometheus=${PROMETHEUS}`], `${cure}.`);
  if (!bin) throw new Error(`These tests need Prometheus. ${cure}, or install micromamba, mamba or conda.`);
  return join(bin, "prometheus");
}

/** The path of a chat model: the one in LLAMA_MODEL, or a small one from Hugging Face, which takes 271 MB of .cache. */
export async function modelFile() {
  if (process.env.LLAMA_MODEL) return existing("LLAMA_MODEL");
  const file = join(CACHE, `${MODEL.split("/")[1]}.gguf`);
  if (existsSync(file)) return file;
  console.error(`Downloading ${MODEL} into .cache, from Hugging Face`);
  const json = async (name) => JSON.parse((await download(name)).toString());
  const pieces = toGguf({
    config: await json("config.json"),
    tokenizer: await json("tokenizer.json"),
    tokenizerConfig: await json("tokenizer_config.json"),
    weights: await download("model.safetensors"),
  });
  mkdirSync(CACHE, { recursive: true });
  await writeFile(`${file}.part`, pieces);
  await rename(`${file}.part`, file);
  return file;
}

async function download(name) {
  const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${MODEL}/resolve/main/${name}`;
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`The answer was ${response.status}.`);
    return Buffer.from(await response.arrayBuffer());
  } catch (cause) {
    throw new Error(`Could not download ${url}. Set LLAMA_MODEL to the path of a chat model's GGUF file.`, { cause });
  }
}

function existing(variable) {
  const path = process.env[variable];
  if (!existsSync(path)) throw new Error(`${variable} is ${path}, which does not exist.`);
  return path;
}
