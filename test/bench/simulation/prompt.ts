import { seededRandom } from "../../support/seeded-random.js";

const BYTES_PER_TOKEN = 4;

/** A run of tokens, such as a system prompt or one turn. Prompts share a prefix by starting with the same passages. */
export interface Passage {
  readonly tokens: number;
  /** Where its text starts in the corpus. */
  readonly offset: number;
}

const random = seededRandom(0);
const corpus = new Uint8Array(2 ** 23).map(() => 97 + random() * 26);
const scratch = new Uint8Array(2 ** 20);

export function newPassage(tokens: number, random: () => number): Passage {
  return { tokens: Math.ceil(tokens), offset: Math.floor(random() * (corpus.length - scratch.length)) };
}

export function tokensOf(passages: readonly Passage[]) {
  return passages.reduce((sum, { tokens }) => sum + tokens, 0);
}

/** The bytes that a scheduler sees. They are valid until the next call. */
export function bytesOf(passages: readonly Passage[]) {
  let length = 0;
  for (const { offset, tokens } of passages) {
    scratch.set(corpus.subarray(offset, offset + tokens * BYTES_PER_TOKEN), length);
    length += tokens * BYTES_PER_TOKEN;
  }
  return scratch.subarray(0, length);
}

/** An LRU cache of passages that holds a number of tokens. */
export class PassageCache {
  readonly #passages = new Set<Passage>();
  /** Kept between evictions: a new iterator would step over every deleted entry again. */
  readonly #byAge = this.#passages.values();
  #free: number;

  constructor(tokens: number) {
    this.#free = tokens;
  }

  /** How many of a prompt's leading tokens are cached. */
  match(prompt: readonly Passage[]) {
    let tokens = 0;
    for (const passage of prompt) {
      if (!this.#passages.has(passage)) break;
      tokens += passage.tokens;
    }
    return tokens;
  }

  /** As in vLLM, the end of a prompt is evicted before its start. */
  add(prompt: readonly Passage[]) {
    for (const passage of prompt.toReversed()) {
      if (!this.#passages.delete(passage)) this.#free -= passage.tokens;
      this.#passages.add(passage);
    }
    while (this.#free < 0) {
      const oldest = this.#byAge.next().value as Passage;
      this.#passages.delete(oldest);
      this.#free += oldest.tokens;
    }
  }
}
