import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { condaInstaller } from "../support/api-server-binaries.js";
import { toGguf } from "./gguf.js";

const CACHE = fileURLToPath(new URL("../../.cache", import.meta.url));
const BUILD = "9222";
const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** The path of `llama-server`: the one in LLAMA_SERVER, or conda-forge's, which takes about 1 GB of .cache. */
export function llamaServerBinary() {
  if (process.env.LLAMA_SERVER) return existing("LLAMA_SERVER");
  const prefix = join(CACHE, `llama.cpp-${BUILD}`);
  const binary = join(prefix, "bin", "llama-server");
  // conda writes this file once it has linked every package.
  if (existsSync(binary) && existsSync(join(prefix, "conda-meta", "history"))) return binary;
  const cure = "Set LLAMA_SERVER to the path of llama.cpp's llama-server";
  const installer = condaInstaller();
  if (!installer) throw new Error(`These tests need llama.cpp. ${cure}, or install micromamba, mamba or conda.`);
  console.error(`Installing llama.cpp ${BUILD} into .cache, from conda-forge with ${installer}`);
  const args = ["create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge"];
  try {
    execFileSync(installer, [...args, `llama.cpp=${BUILD}=cpu*`], { stdio: "pipe" });
    return binary;
  } catch (cause) {
    rmSync(prefix, { recursive: true, force: true });
    throw new Error(`${installer} could not install llama.cpp ${BUILD}. ${cure}.`, { cause });
  }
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
