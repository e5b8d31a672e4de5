import { serialize, translate } from "envoy-backends";
import { COMMAND } from "../support/command.js";
import { cpuSideBySide, parseOnly, timeProcesses, timeRow, withMemory } from "./time-process.js";
import { fileOf, modelRoutes, policiesFor, routedBackends, wideAndNarrowRoutes } from "./workload.js";

const command = (file, format = "json") => withMemory([COMMAND, "translate", file, "-o", format]);

function sizeRow() {
  const [wide, apart] = [[], ["other.test"]].map(
    (hostnames) => Buffer.byteLength(serialize(translate(wideAndNarrowRoutes(500, hostnames)))) / 2 ** 20,
  );
  return {
    work: "YAML for 500 routes without a hostname, beside 500 hostnames",
    measured: `${wide.toFixed(2)} MiB`,
    baseline: `the first 500 on one more hostname: ${apart.toFixed(2)} MiB`,
    ratio: wide / apart,
  };
}

export async function run() {
  const objects = routedBackends(10_000);
  const large = fileOf(objects);
  const { json, yaml, small, parsing, models, fewerModels } = timeProcesses(
    {
      json: command(large),
      yaml: command(large, "yaml"),
      small: command(fileOf(routedBackends(1000))),
      parsing: withMemory(parseOnly(large)),
      models: command(fileOf(modelRoutes(4000))),
      fewerModels: command(fileOf(modelRoutes(1000))),
    },
    5,
  );
  const guarded = fileOf([...objects, ...policiesFor(objects)]);
  const [withPolicies, without] = await cpuSideBySide(
    [guarded, large].map((file) => [COMMAND, "translate", file, "-o", "json"]),
    5,
  );
  return [
    timeRow("translate to JSON, 10,000 Backends and 10,000 routes", json.ms, "js-yaml alone", parsing.ms),
    timeRow("the same", json.ms, "1,000 of each", small.ms),
    {
      work: "its peak memory",
      measured: `${Math.round(json.megabytes)} MB`,
      baseline: `js-yaml alone: ${Math.round(parsing.megabytes)} MB`,
      ratio: json.megabytes / parsing.megabytes,
    },
    timeRow("the same to YAML", yaml.ms, "to JSON", json.ms),
    timeRow("its CPU time to JSON, with 1,000 policies", withPolicies, "without policies", without),
    timeRow("translate, 4,000 model routes on one hostname", models.ms, "1,000 model routes", fewerModels.ms),
    sizeRow(),
  ];
}
