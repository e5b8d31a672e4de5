import engines from "./engines.cjs";

export interface Pattern {
  test(text: string): boolean;
}

/** The bundled patterns backtrack quadratically at worst, which is harmless up to this length. */
const SHORT_TEXT = 512;

/** A pattern in RE2's syntax, as the API server reads it. It runs in linear time. Throws if it is malformed. */
export function linearPattern(source: string): Pattern {
  return engines.re2().RE2JS.compile(source);
}

/** A pattern of our own, which means the same to JavaScript's much faster engine. */
export function bundledPattern(source: string): Pattern {
  const native = new RegExp(source);
  let linear: Pattern | undefined;
  return {
    test(text) {
      if (text.length <= SHORT_TEXT) return native.test(text);
      linear ??= linearPattern(source);
      return linear.test(text);
    },
  };
}
