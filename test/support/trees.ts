import { relative } from "node:path";
import { dump } from "js-yaml";
import { readRendered } from "../../lib/manifests/rendering/read-rendered.js";
import { variablesFrom } from "../../lib/manifests/rendering/render.js";
import { validateEntries } from "../../lib/validate/validate.js";
import { temporaryFolder } from "./temporary-folder.js";

/** A folder with these files. A file that is not text is an object, or a list of documents. */
export function treeOf(files) {
  const textOf = (content) =>
    typeof content === "string"
      ? content
      : [content]
          .flat()
          .map((one) => dump(one))
          .join("---\n");
  return temporaryFolder(Object.fromEntries(Object.entries(files).map(([path, content]) => [path, textOf(content)])));
}

/** Validates a folder as the command does. `findings` has a line for each diagnostic, as `file:line code`. */
export async function validateFolder(folder, options = {}, paths = [folder]) {
  const { entries, makers, ...read } = await readRendered(paths, {
    ...options,
    variables: variablesFrom(options.variables),
  });
  const report = validateEntries(entries, options, makers);
  const findings = report.resources.flatMap(({ file, diagnostics }) =>
    diagnostics.map(({ line, code }) => `${relative(folder, file)}:${line} ${code}`),
  );
  return { ...report, ...read, entries, findings };
}
