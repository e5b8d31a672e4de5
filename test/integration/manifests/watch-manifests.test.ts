import { execFileSync } from "node:child_process";
import fs, { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { mock } from "node:test";
import { expect } from "chai";
import { watchManifests } from "../../../lib/manifests/watch-manifests.js";
import { silentLogger } from "../../../lib/runtime/logger.js";
import { eventually } from "../../support/eventually.js";
import { temporaryFolder } from "../../support/temporary-folder.js";

describe("watchManifests", () => {
  let folder;
  let watcher;
  let seen;
  let errors;
  let emptyMs;
  const at = (path) => join(folder, path);
  const manifest = (name) => `apiVersion: v1\nkind: Service\nmetadata: { name: ${name} }\n`;
  const sees = (names) => eventually(() => expect(seen.at(-1)).to.equal(names));

  function write(path, name) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), manifest(name));
  }
  function link(path, target) {
    symlinkSync(target, at("new-link"));
    renameSync(at("new-link"), at(path));
  }
  async function watch(...paths) {
    watcher = await watchManifests(paths.map(at), {
      logger: { ...silentLogger, error: (_, message) => errors.push(message) },
      emptyMs,
      onChange: (objects) => seen.push(objects.map(({ metadata }) => metadata.name).join()),
    });
  }

  /** Waits until the watcher has listed the folder this many more times. */
  async function polls(count) {
    const listing = mock.method(fs, "readdirSync");
    syncBuiltinESMExports();
    try {
      await eventually(() => listing.mock.calls.filter((call) => call.arguments[0] === folder).length >= count);
    } finally {
      listing.mock.restore();
      syncBuiltinESMExports();
    }
  }

  beforeEach(() => {
    [folder, seen, errors, emptyMs] = [temporaryFolder(), [], [], 200];
  });
  afterEach(() => watcher?.close());

  describe("with a policy that cannot be read", () => {
    const policy = (targets) => `kind: TrafficPolicy\napiVersion: v1\nmetadata: { name: guard }\nspec:\n  ${targets}\n`;

    it("refuses to start, as the policy's targets would be open", async () => {
      write("routes.yaml", "shop");
      writeFileSync(at("guard.yaml"), policy("targetRefs: [{ name: shop ]"));
      const failure = await watch(".").catch((error) => error);
      expect(failure?.message).to.match(/guard\.yaml:5: a policy cannot be read/);
      expect(seen).to.eql([]);
    });

    it("starts if the document that cannot be read is no policy", async () => {
      writeFileSync(at("a.yaml"), `${manifest("shop")}---\n# targetRefs\n${policy("ports: [")}`);
      await watch(".");
      expect(seen).to.eql(["shop"]);
    });

    it("takes nothing of a new file until its policy is mended", async () => {
      write("a.yaml", "a");
      await watch(".");
      writeFileSync(at("b.yaml"), `${manifest("shop")}---\n${policy("targetRefs: [{ name: shop ]")}`);
      await eventually(() => errors.length > 0);
      writeFileSync(at("b.yaml"), `${manifest("shop")}---\n${policy("targetRefs: [{ name: shop }]")}`);
      await sees("a,shop,guard");
      expect(seen).to.not.include("a,shop");
    });
  });

  it("keeps the objects of a named folder that goes, and follows it when it is back", async () => {
    write("gone/a.yaml", "one");
    write("b.yaml", "b");
    await watch("gone", "b.yaml");
    rmSync(at("gone"), { recursive: true });
    write("b.yaml", "c");
    await sees("one,c");
    write("gone/a.yaml", "two");
    await sees("two,c");
  });

  it("follows a link that is switched to another folder", async () => {
    write("1/a.yaml", "one");
    write("2/a.yaml", "two");
    link("current", "1");
    await watch("current");
    link("current", "2");
    await sees("two");
  });

  it("is neither held back nor set off by a log in the folder", async () => {
    write("a.yaml", "one");
    await watch(".");
    const logging = setInterval(() => appendFileSync(at("log.json"), "{}\n"), 20);
    try {
      write("a.yaml", "two");
      await sees("two");
    } finally {
      clearInterval(logging);
    }
    // The watcher must see the log change alone, before the later edit that ends the test.
    appendFileSync(at("log.json"), "{}\n");
    await polls(3);
    write("a.yaml", "three");
    await sees("three");
    expect(seen).to.eql(["one", "two", "three"]);
  });

  it("keeps a file that no longer looks like a manifest, until it is emptied", async () => {
    write("a.yaml", "one");
    await watch(".");
    writeFileSync(at("a.yaml"), "Error: render failed: line 3");
    await eventually(() => expect(errors.join()).to.contain("stays in force"));
    expect(seen).to.eql(["one"]);
    writeFileSync(at("a.yaml"), "");
    await sees("");
  });

  for (const paths of [["."], ["a.yaml", "b.yaml"]]) {
    it(`keeps the objects of ${paths.length > 1 ? "a named file" : "a file in a folder"} while it is empty`, async () => {
      write("a.yaml", "one");
      write("b.yaml", "b");
      emptyMs = 60_000;
      await watch(...paths);
      for (const [text, mark] of [
        ["", "c"],
        ["# Generated\n---\n", "d"],
      ]) {
        writeFileSync(at("a.yaml"), text);
        write("b.yaml", mark);
        await sees(`one,${mark}`);
      }
      write("a.yaml", "two");
      await sees("two,d");
    });
  }

  it("does not define an object twice when it moves out of a file that is then empty", async () => {
    write("a.yaml", "one");
    write("b.yaml", "b");
    emptyMs = 60_000;
    await watch(".");
    writeFileSync(at("a.yaml"), "");
    write("b.yaml", "one");
    await sees("one");
  });

  it("waits a moment before it drops the objects that a file has lost", async () => {
    writeFileSync(at("a.yaml"), `${manifest("one")}---\n${manifest("two")}`);
    write("b.yaml", "b");
    await watch(".");
    write("a.yaml", "one");
    write("b.yaml", "c");
    await sees("one,c");
    expect(seen).to.eql(["one,two,b", "one,two,c", "one,c"]);
  });

  it("reads again only the file that has changed", async () => {
    for (const name of ["a", "b", "c"]) write(`${name}.yaml`, name);
    writeFileSync(at("unrelated.yaml"), "a: b");
    await watch(".");
    const reading = mock.method(fs, "readFileSync");
    syncBuiltinESMExports();
    try {
      write("b.yaml", "new");
      await sees("a,new,c");
      expect(reading.mock.calls.map((call) => call.arguments[0])).to.eql([at("b.yaml")]);
    } finally {
      reading.mock.restore();
      syncBuiltinESMExports();
    }
  });

  it("goes on looking after the process was paused in the middle of a look", async () => {
    write("a.yaml", "a");
    await watch(".");
    const now = performance.now.bind(performance);
    let isPaused = false;
    const clock = mock.method(performance, "now", () => {
      if (isPaused || !new Error().stack.includes("at follow")) return now();
      isPaused = true;
      return now() - 3_600_000;
    });
    await eventually(() => isPaused).finally(() => clock.mock.restore());
    await polls(2);
    write("a.yaml", "b");
    await sees("b");
  });

  it("reads a pipe only once", async () => {
    execFileSync("mkfifo", [at("pipe")]);
    write("b.yaml", "b");
    execFileSync("sh", ["-c", '(printf %s "$0" > "$1") > /dev/null 2>&1 &', manifest("piped"), at("pipe")]);
    await watch("pipe", "b.yaml");
    write("b.yaml", "c");
    await sees("piped,c");
  });
});
