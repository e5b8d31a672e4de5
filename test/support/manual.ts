import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** The README and the written pages of a clone, or of an installed package. `file` is relative to `root`. */
export function pagesOf(root) {
  const files = readdirSync(join(root, "docs"), { recursive: true }).filter(
    (file) => file.endsWith(".md") && !file.startsWith("api"),
  );
  return ["README.md", ...files.map((file) => join("docs", file))].map((file) => ({
    file,
    text: readFileSync(join(root, file), "utf8"),
  }));
}

/** The links of those pages to a file or a heading that does not exist. */
export function brokenLinks(root) {
  return pagesOf(root).flatMap(({ file, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path === "" ? join(root, file) : join(root, dirname(file), path);
      return existsSync(target) && (anchor === "" || anchorsOf(target).includes(anchor)) ? [] : `${file}: ${link}`;
    }),
  );
}

function anchorsOf(file) {
  const headings = readFileSync(file, "utf8").match(/^#+ .*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .replace(/[^\w -]/g, "")
      .trim()
      .toLowerCase()
      .replaceAll(" ", "-"),
  );
}
