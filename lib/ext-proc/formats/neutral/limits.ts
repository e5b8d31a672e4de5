// The limits of a conversion. docs/formats.md states them.

/** Of any JSON text. `JSON.stringify` runs out of stack at a few thousand levels. */
export const MAX_NESTING = 256;
/** In any one JSON text. A body of tiny values would take 25 times its size in memory. */
export const MAX_VALUES = 1_000_000;
/** Of one event of a server's stream. Gemini sends a whole image in one. */
export const MAX_EVENT_BYTES = 16 * 1024 * 1024;
/** Of a plain reply, and of all that a stream's reader or writer keeps from one event to the next. */
export const MAX_KEPT_BYTES = 32 * 1024 * 1024;
export const MAX_TOOLS = 2000;
