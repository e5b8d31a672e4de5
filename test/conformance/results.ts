/**
 * Reads the suite's verbose log, since its own report counts a parallel test as passed before that has run. It gives
 * the lines of a summary, and one fault for each test that should have passed and did not. Those are the tests in
 * `names`, or else all whose features the GatewayClass claims.
 */
export function judge(log, names = []) {
  const find = (pattern) => log.map((line) => pattern.exec(line)?.[1]).find((match) => match !== undefined);
  const catalog = find(/^Catalog: (.*)/);
  const listed = find(/^Supported features for GatewayClass \S+: \[(.*)\]/);
  if (!catalog || !listed) return { summary: [], faults: ["The suite did not start."] };
  const { core, extended, needs } = JSON.parse(catalog);
  const claimed = listed.split(" ");

  const outcomes = outcomesOf(log);
  const testsWithin = (features) => Object.keys(needs).filter((test) => needs[test].every((f) => features.includes(f)));
  const due = names.length > 0 ? names : testsWithin([...core, ...claimed]);
  const passed = (test) => outcomes.get(test) === "passed";
  const count = (tests) => `${tests.filter(passed).length} of ${tests.length}`;
  const faults = due.filter((test) => !passed(test)).map((test) => `${test} ${outcomes.get(test) ?? "did not run"}.`);
  if (names.length > 0) return { summary: [`${count(due)} tests passed.`], faults };

  const coreTests = testsWithin(core);
  const testsOf = (feature) => due.filter((test) => needs[test].includes(feature));
  const supported = extended.filter((feature) => claimed.includes(feature) && testsOf(feature).every(passed));
  const untested = supported.filter((feature) => testsOf(feature).length === 0);
  const unclaimed = extended.filter((feature) => !claimed.includes(feature));
  const list = (title, features) => (features.length > 0 ? [`${title}: ${features.sort().join(", ")}.`] : []);
  const summary = [
    `Core: ${count(coreTests)} tests passed.`,
    `Extended: ${count(due.filter((test) => !coreTests.includes(test)))} tests passed, ` +
      `for ${supported.length} of ${extended.length} features.`,
    ...list("Claimed, with no test in the suite", untested),
    ...list("Not claimed", unclaimed),
  ];
  return { summary, faults };
}

/** What became of each test. Go prints a test's line before those of its subtests. */
function outcomesOf(log) {
  const outcomes = new Map();
  for (const line of log) {
    const [, result, test, subtest] = /^ +--- (PASS|FAIL|SKIP): TestConformance\/(\w+)(\/\S+)? \(/.exec(line) ?? [];
    if (!test) continue;
    if (!subtest) outcomes.set(test, { PASS: "passed", FAIL: "failed", SKIP: "was skipped" }[result]);
    else if (result === "SKIP" && outcomes.get(test) === "passed") outcomes.set(test, "was skipped in part");
  }
  return outcomes;
}
