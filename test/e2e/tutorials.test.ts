// Follows each tutorial in a real shell. The pages are its only input:
// - A `yaml` or `ts` block is a file, named by the words "Save … as `PATH`:" before it.
// - An `sh` block is typed in, and must print the `text` block after it, or else nothing. There `…` stands for any text of one line.
// - `sh retry` marks commands that a person types later than a program does, such as after a file has changed.
// - `text unordered` marks the lines of programs that run side by side.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "chai";
import { envoyEnvironment } from "../support/envoy.js";
import { envoyBinary } from "../support/envoy-binary.js";
import { eventually } from "../support/eventually.js";
import { freePort } from "../support/http.js";
import { temporaryFolder } from "../support/temporary-folder.js";

const FOLDER = "docs/tutorials";
const PORTS = /\b(?:8080|900\d)\b/g;
const DONE = "<the shell is ready>\n";

/** The page for a reader whose machine has its ports taken. */
async function withFreePorts(page) {
  const ports = {};
  for (const written of new Set(page.match(PORTS))) ports[written] = await freePort();
  return page.replace(PORTS, (written) => ports[written]);
}

function stepsOf(page) {
  const steps = [];
  for (const [, prose, language, mark, code] of page.matchAll(/(.*?)^```(\w*) ?(\w*)\n(.*?)^```$/gms)) {
    const path = /Save \w+ as\s`([^`]+)`:\s*$/.exec(prose)?.[1];
    if (path) steps.push({ input: `cat > ${path} <<'END'\n${code}END\n`, output: "" });
    else if (language === "sh") steps.push({ input: code, output: "", retry: mark === "retry" });
    else if (language === "text") Object.assign(steps.at(-1), { output: code, unordered: mark === "unordered" });
    else throw new Error(`This block is not a file, a command or output:\n${code}`);
  }
  return steps;
}

function checkOutput(printed, { input, output, unordered }) {
  const linesOf = (text) => (unordered ? text.split("\n").sort() : text.split(/\r?\n/));
  const expected = linesOf(output);
  const patternOf = (line) => `^${line.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&").replaceAll("…", ".*")}$`;
  const seen = linesOf(printed).map((line, at) => (line.match(patternOf(expected[at] ?? "")) ? expected[at] : line));
  expect(seen.join("\n"), input).to.equal(expected.join("\n"));
}

/** A shell at the root of a clone, whose files are links to ours, so that a tutorial leaves nothing here. */
function startShell() {
  const cwd = temporaryFolder();
  for (const name of ["dist", "docs", "node_modules", "package.json", "test"])
    symlinkSync(resolve(name), join(cwd, name));
  const env = { ...envoyEnvironment(), ENVOY_BIN: envoyBinary(), NODE_EXTRA_CA_CERTS: undefined, no_proxy: "*" };
  const shell = spawn("bash", { cwd, env, detached: true });
  let isOver = false;
  // This waits for all who share the shell's output, and so for every server.
  const closed = once(shell, "close").then(() => {
    isOver = true;
  });
  let printed = "";
  shell.stdout.setEncoding("utf8").on("data", (text) => {
    printed += text;
  });
  shell.stdin.write("exec 2>&1\n");

  return {
    /** Types the input, and waits for the prompt and for as many lines as the page shows. */
    async type({ input, output, retry }) {
      shell.stdin.write(`${input}printf '${DONE}'\n`);
      await eventually(() => printed.includes(DONE));
      const text = () => printed.replace(DONE, "");
      if (!retry) await eventually(() => text().split("\n").length >= output.split("\n").length).catch(() => {});
      const result = text();
      printed = "";
      return result;
    },
    async exit() {
      shell.stdin.end();
      await eventually(() => isOver).catch(() => expect.fail("the tutorial has left a server running"));
    },
    async kill() {
      if (!isOver) process.kill(-shell.pid, "SIGKILL");
      await closed;
    },
  };
}

describe("the tutorial", () => {
  for (const file of readdirSync(FOLDER).filter((name) => name.endsWith(".md"))) {
    it(`${file} prints what its page shows, and stops what it starts`, async function () {
      this.timeout(120_000);
      const steps = stepsOf(await withFreePorts(readFileSync(join(FOLDER, file), "utf8")));
      expect(steps.filter(({ input }) => input.includes("curl "))).to.not.be.empty;
      const shell = startShell();
      try {
        for (const step of steps) {
          const follow = async () => checkOutput(await shell.type(step), step);
          await (step.retry ? eventually(follow) : follow());
        }
        await shell.exit();
      } finally {
        await shell.kill();
      }
    });
  }
});
