import { expect } from "chai";
import { Command } from "commander";
import { addProcessorFlags, processorArgs, processorOptions } from "../../../../lib/cli/processor-flags.js";

const parse = (args) => addProcessorFlags(new Command()).parse(args, { from: "user" }).opts();

describe("the processor's flags", () => {
  it("give the same options to a command, and to the pickers that it deploys", () => {
    const line =
      "--metric waiting=q{a=b} --metric running=r --metrics-path /m --scrape-interval 0 --max-buffered-bytes 9";
    const flags = parse(line.split(" "));
    const scrape = { path: "/m", names: { waiting: "q{a=b}", running: "r" }, intervalMs: 0 };
    expect(processorOptions(flags)).to.deep.equal({ maxBufferedBytes: 9, scrape, withoutStreamUsage: undefined });
    expect(parse(processorArgs(flags))).to.deep.equal(flags);
    expect(processorArgs(parse([]))).to.deep.equal([]);
  });
});
