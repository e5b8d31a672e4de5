// Turns a Llama model from Hugging Face's files into the one GGUF file that llama.cpp loads.

const ALIGNMENT = 32;
const TENSOR_TYPES = { f32: 0, bf16: 30 };
const TOKEN_TYPES = { normal: 1, control: 3 };
const TENSOR_NAMES = {
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const text = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

// A value of the metadata is its type's number and then its bytes.
const whole = (value) => [u32(4), u32(value)];
const float = (value) => [u32(6), Buffer.from(Float32Array.of(value).buffer)];
const string = (value) => [u32(8), text(value)];
const strings = (values) => [u32(9), u32(8), u64(values.length), Buffer.concat(values.map(text))];
const integers = (values) => [u32(9), u32(5), u64(values.length), Buffer.from(Int32Array.from(values).buffer)];

/** The file's bytes, in pieces. `weights` is a safetensors file of bfloat16, and the rest is parsed JSON. */
export function toGguf({ config, tokenizer, tokenizerConfig, weights }) {
  const metadata = Object.entries({ ...architecture(config), ...vocabulary(config, tokenizer, tokenizerConfig) });
  const tensors = tensorsOf(weights, config);
  const head = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  for (const [key, value] of metadata) head.push(text(key), ...value);
  let offset = 0;
  for (const { name, shape, type, bytes } of tensors) {
    head.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), u32(type), u64(offset));
    offset += bytes.length;
  }
  return [padded(Buffer.concat(head)), ...tensors.map(({ bytes }) => bytes)];
}

function architecture(config) {
  return {
    "general.architecture": string("llama"),
    "llama.block_count": whole(config.num_hidden_layers),
    "llama.context_length": whole(config.max_position_embeddings),
    "llama.embedding_length": whole(config.hidden_size),
    "llama.feed_forward_length": whole(config.intermediate_size),
    "llama.attention.head_count": whole(config.num_attention_heads),
    "llama.attention.head_count_kv": whole(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": float(config.rms_norm_eps),
    "llama.rope.freq_base": float(config.rope_theta),
  };
}

function vocabulary(config, { model, added_tokens }, { chat_template }) {
  const tokens = Object.keys(model.vocab).sort((a, b) => model.vocab[a] - model.vocab[b]);
  const added = new Set(added_tokens.map(({ content }) => content));
  return {
    "tokenizer.ggml.model": string("gpt2"),
    "tokenizer.ggml.pre": string("smollm"),
    "tokenizer.ggml.tokens": strings(tokens),
    "tokenizer.ggml.token_type": integers(tokens.map((token) => TOKEN_TYPES[added.has(token) ? "control" : "normal"])),
    "tokenizer.ggml.merges": strings(model.merges.map((pair) => [pair].flat().join(" "))),
    "tokenizer.ggml.bos_token_id": whole(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": whole(config.eos_token_id),
    "tokenizer.chat_template": string(chat_template),
  };
}

function tensorsOf(weights, config) {
  const start = 8 + Number(weights.readBigUInt64LE(0));
  const { __metadata__, ...index } = JSON.parse(weights.toString("utf8", 8, start));
  return Object.entries(index).map(([original, { shape, data_offsets }]) => {
    const name = Object.entries(TENSOR_NAMES).reduce((each, [from, to]) => each.replace(from, to), original);
    const stored = weights.subarray(start + data_offsets[0], start + data_offsets[1]);
    // llama.cpp takes the weights of a norm only as float32.
    if (shape.length === 1) return { name, shape, type: TENSOR_TYPES.f32, bytes: padded(widened(stored)) };
    const headSize = config.hidden_size / config.num_attention_heads;
    const bytes = /attn_[qk]\./.test(name) ? interleaved(stored, shape, headSize) : stored;
    return { name, shape, type: TENSOR_TYPES.bf16, bytes: padded(bytes) };
  });
}

function widened(bytes) {
  const values = Uint32Array.from({ length: bytes.length / 2 }, (_, index) => bytes.readUInt16LE(2 * index) << 16);
  return Buffer.from(values.buffer);
}

/** Hugging Face rotates a row with its partner in the head's other half, and llama.cpp with its neighbour. */
function interleaved(bytes, [rows, columns], headSize) {
  const row = (index) => bytes.subarray(2 * columns * index, 2 * columns * (index + 1));
  const source = (index, within = index % headSize) => index - within + (within % 2) * (headSize / 2) + (within >> 1);
  return Buffer.concat(Array.from({ length: rows }, (_, index) => row(source(index))));
}
