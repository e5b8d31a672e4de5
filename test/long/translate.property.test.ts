import { expect } from "chai";
import fc from "fast-check";
import { createTranslator, serialize, translate } from "../../lib/index.js";
import { objectGroups } from "../support/arbitrary-objects.js";
import { tlsSecret } from "../support/certificates.js";
import { testAuthority, validateTranslation } from "../support/goldens.js";
import { tagPlugin } from "../support/policies.js";

const seed = Number(process.env.SEED ?? 1);
const runs = (count) => ({ seed, numRuns: count * Number(process.env.RUNS_FACTOR ?? 1), endOnFailure: true });
// Tags merge, and of Labels the first wins.
const plugins = [
  tagPlugin,
  {
    ...tagPlugin,
    kind: "Label",
    merge: undefined,
    applyToRoute: ({ headers }) => ({ edit: (route) => route.requestHeadersToRemove.push(...Object.keys(headers)) }),
  },
];
const textOf = (translation) =>
  serialize(translation, { format: "json", showSecrets: true }) +
  JSON.stringify([translation.diagnostics, translation.usedSecrets]);

describe("translate, for any objects", function () {
  this.timeout(0);
  const certificate = tlsSecret("certificate", testAuthority().issue("a.test"));
  const options = fc.record({
    untrustedBackends: fc.boolean(),
    plugins: fc.constant(plugins),
    countTokens: fc.boolean(),
    caFile: fc.constant(testAuthority().file),
  });

  it("does not throw, and gives the same bytes in any order", () => {
    const shuffled = objectGroups.chain((groups) => {
      const objects = [certificate, ...groups.flat()];
      return fc.tuple(fc.constant(objects), fc.shuffledSubarray(objects, { minLength: objects.length }));
    });
    const property = fc.property(shuffled, ([objects, reordered]) => {
      const translation = translate(objects, { plugins });
      expect(translation.diagnostics.filter(({ code }) => code === "PluginFailure")).to.eql([]);
      expect(textOf(translate(structuredClone(reordered), { plugins }))).to.equal(textOf(translation));
    });
    fc.assert(property, runs(40));
  });

  it("gives config that Envoy accepts", async () => {
    const seen = { clusters: 0, routes: 0, secrets: 0 };
    const property = fc.asyncProperty(objectGroups, options, async (groups, given) => {
      const translation = translate([certificate, ...groups.flat()], given);
      seen.clusters += translation.clusters.length;
      seen.secrets += translation.secrets.length;
      seen.routes += translation.routes.flatMap(({ virtualHosts }) =>
        virtualHosts.flatMap(({ routes }) => routes),
      ).length;
      await validateTranslation(translation);
    });
    await fc.assert(property, runs(25));
    // The generator must not drift into making only objects that are refused.
    expect(Math.min(seen.clusters / 10, seen.routes / 5, seen.secrets)).to.be.above(4);
  });

  it("gives the same result incrementally as from scratch", () => {
    const seen = { '"tag": {': 0, "cannot be applied": 0, "the older policy": 0, '"connectTimeout": "2s"': 0 };
    const changes = fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 4 }), { minLength: 5, maxLength: 5 });
    const property = fc.property(objectGroups, objectGroups, changes, (first, second, steps) => {
      const translator = createTranslator({ plugins });
      const groups = [...first];
      translator.translate([certificate, ...groups.flat()]);
      for (const step of steps) {
        for (const number of step) {
          const at = number % groups.length;
          // The other version, nothing, or both at once.
          groups[at] = [second[at], first[at], [], [...first[at], ...second[at]]][
            Math.floor(number / groups.length) % 4
          ];
        }
        const objects = [certificate, ...groups.flat()];
        const text = textOf(translator.translate(objects));
        expect(text).to.equal(textOf(translate(objects, { plugins })));
        for (const sign of Object.keys(seen)) if (text.includes(sign)) seen[sign]++;
      }
    });
    fc.assert(property, runs(20));
    // The generator must go on making policies that apply, fail and conflict.
    for (const [sign, count] of Object.entries(seen)) expect(count, sign).to.be.above(4);
  });
});
