// Our RE2 only tells whether there is a match, and JavaScript's engine can take exponential time. To find where the
// matches are, this runs RE2's program itself, with all threads in step and in order of preference.
import type { RE2JS } from "@bufbuild/re2";

type Program = ReturnType<RE2JS["re2"]>["prog"];
type Instruction = ReturnType<Program["getInst"]>;

/** Where a match starts and ends, and then the same for each group. A group that took no part leaves two holes. */
type Bounds = readonly number[];

/** One way in which a match may go on: the next instruction, and the bounds that it has passed. */
interface Thread {
  instruction: Instruction;
  bounds: Bounds;
}

/** References reach no further than `\9`. To follow more groups would make each step cost as much as the pattern. */
const MAX_BOUNDS = 20;

/** As in Go, a negative limit is none, and an empty match right after another match does not count. */
export function searchAll(pattern: RE2JS, characters: readonly string[], limit = -1): Bounds[] {
  const program = pattern.re2().prog;
  const found: Bounds[] = [];
  for (let from = 0, lastEnd = -1; from <= characters.length && found.length !== limit; ) {
    const match = firstMatch(program, characters, from);
    if (!match) break;
    const [, end = from] = match;
    if (end !== lastEnd) found.push(match);
    from = end === from ? end + 1 : end;
    lastEnd = end;
  }
  return found;
}

function firstMatch(program: Program, characters: readonly string[], from: number): Bounds | undefined {
  const entry = program.getInst(program.start);
  let match: Bounds | undefined;
  let threads: Thread[] = [];
  for (let at = from; at <= characters.length && (!match || threads.length > 0); at++) {
    if (!match) threads.push({ instruction: entry, bounds: [at] });
    const ready = settle(program, threads, at, assertionsBetween(characters[at - 1], characters[at]));
    const codePoint = characters[at]?.codePointAt(0);
    threads = [];
    for (const { instruction, bounds } of ready) {
      if (instruction.op === opcodes(instruction).MATCH) {
        match = withBound(bounds, 1, at);
        break;
      }
      if (codePoint !== undefined && instruction.matchRune(codePoint)) {
        threads.push({ instruction: program.getInst(instruction.out), bounds });
      }
    }
  }
  return match;
}

/** Moves each thread on until it has matched or needs a character. Of two that meet, the preferred one goes on. */
function settle(program: Program, threads: Thread[], at: number, assertions: number): Thread[] {
  const seen = new Set<Instruction>();
  const ready: Thread[] = [];
  const pending = threads.toReversed();
  for (let thread = pending.pop(); thread; thread = pending.pop()) {
    const { instruction, bounds } = thread;
    if (seen.has(instruction)) continue;
    seen.add(instruction);
    const { op, out, arg } = instruction;
    const { ALT, ALT_MATCH, CAPTURE, EMPTY_WIDTH, FAIL, NOP } = opcodes(instruction);
    const passed = op === CAPTURE && arg < MAX_BOUNDS ? withBound(bounds, arg, at) : bounds;
    const goTo = (next: number) => pending.push({ instruction: program.getInst(next), bounds: passed });
    if (op === ALT || op === ALT_MATCH) for (const next of [arg, out]) goTo(next);
    else if (op === NOP || op === CAPTURE || (op === EMPTY_WIDTH && (arg & ~assertions) === 0)) goTo(out);
    else if (op !== EMPTY_WIDTH && op !== FAIL) ready.push(thread);
  }
  return ready;
}

function withBound(bounds: Bounds, index: number, at: number): Bounds {
  const copy = bounds.slice();
  copy[index] = at;
  return copy;
}

type Opcode = "ALT" | "ALT_MATCH" | "CAPTURE" | "EMPTY_WIDTH" | "FAIL" | "MATCH" | "NOP";

/** The package does not export the class that names the opcodes. */
function opcodes(instruction: Instruction): Record<Opcode, number> {
  return instruction.constructor as unknown as Record<Opcode, number>;
}

/** Which of RE2's assertions hold, as bits: the start and end of a line, those of the text, `\b` and `\B`. */
function assertionsBetween(before = "", after = ""): number {
  const isBoundary = /\w/.test(before) !== /\w/.test(after);
  const [isStart, isEnd] = [before === "", after === ""];
  const holding = [isStart || before === "\n", isEnd || after === "\n", isStart, isEnd, isBoundary, !isBoundary];
  return holding.reduce((bits, holds, bit) => bits | (Number(holds) << bit), 0);
}
