import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect } from "chai";
import { printDiagnostics } from "../../../lib/cli/print-diagnostics.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

const PROBLEM = { severity: "error", code: "Code", field: "spec.port", message: "is wrong" };

function print(diagnostics, isTTY) {
  let text = "";
  printDiagnostics(diagnostics, { isTTY, write: (more) => (text += more) });
  return text;
}

/** What a terminal shows for a diagnostic on every line of a file. */
function printEveryLine(content) {
  const file = join(temporaryFolder({ "a.yaml": content }), "a.yaml");
  return stripVTControlCharacters(
    print(
      content.split("\n").map((_, index) => ({ ...PROBLEM, file, line: index + 1, column: 3 })),
      true,
    ),
  );
}

describe("printDiagnostics", () => {
  it("writes one plain line to a pipe, whatever a name holds", () => {
    const object = { apiVersion: "v1", kind: "Service", namespace: "a", name: "b\n\u001b[2J" };
    expect(print([{ ...PROBLEM, object, file: "a.yaml", line: 2, column: 3 }], false)).to.equal(
      "a.yaml:2:3: error: Service a/b\\u000a\\u001b[2J: spec.port: is wrong [Code]\n",
    );
  });

  it("shows a terminal the line, with a caret", () => {
    expect(printEveryLine("spec:\r\n  port: 0")).to.contain("     2 |   port: 0\n       |   ^\n");
  });

  it("colours for a terminal, unless NO_COLOR is set", () => {
    const { env } = process;
    try {
      process.env = { TERM: "xterm" };
      expect(print([PROBLEM], true)).to.contain("\u001b[31merror");
      process.env = { TERM: "xterm", NO_COLOR: "1" };
      expect(print([PROBLEM], true)).to.equal("error: spec.port: is wrong [Code]\n");
    } finally {
      process.env = env;
    }
  });

  it("shows no line of a Secret, nor one that may hold a token", () => {
    for (const content of [
      "stringData:\n  Authorization: hunter2\nkind: Secret",
      '{"kind": "Secret", "data": {"a": "hunter2"}}',
      "kind: List\nitems:\n- kind: secret\n  dta:\n    name: hunter2",
      "authToken:\n  kind: Inline\n  inline: hunter2",
      "authToken:\n  inlne:\n    hunter2",
      "authToken:\n  inline: |\n    hunter2:",
      "authToken: {kind: Inline, inline: hunter2}",
      "authToken:\n  kind: hunter2",
      "key: &a hunter2\nauthToken:\n  inline: *a",
      "endpointURL: https://user:hunter2@a.example",
      "openai:\n  sk-hunter2: x",
      "openai: {model: a, hunter2Zq8Lw0Xv5Tb1: x}",
      "model: sk-hunter2",
      "basicAuth:\n  users:\n  - ada:hunter2",
      "basicAuth: { users: [ada:hunter2] }",
      "basicAtuh:\n  users: ['ada:{SHA}hunter2']",
    ]) {
      expect(printEveryLine(content), content).not.to.contain("hunter2");
    }
  });

  it("shows the key, though not the value, of another line in a document with a token", () => {
    const shown = printEveryLine("  modle: hunter2\nauthToken:\n  inline: hunter2");
    expect(shown).to.contain("|   modle: ...\n").and.not.contain("hunter2").and.not.contain("inline");
  });

  it("still shows the harmless lines beside them", () => {
    const shown = printEveryLine("kind: Secret\n---\nport: 0\nauthToken:\n  inline: hunter2\n---\nweight: 1");
    expect(shown).to.contain("| port: 0").and.contain("| weight: 1");
  });
});
