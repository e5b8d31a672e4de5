import { type Diagnostic, isError } from "../../../../schemas/diagnostic.js";
import { groupBy } from "../../../../translators/sdk/collections.js";
import { diagnosticsOf, type ResourceReport } from "../../../validate/report.js";
import { placeOf, printable, sentenceOf, subjectOf } from "../../print-diagnostics.js";
import type { Format } from "./format.js";

const NAME = "envoy-backends";

/** One suite for each file, and one case for each object. */
export const junit: Format = ({ resources, diagnostics }, stream) => {
  const ofRun = diagnostics.map(({ file, ...diagnostic }): ResourceReport => {
    const status = diagnostic.severity === "error" ? "invalid" : "valid";
    return { file, apiVersion: "", kind: "", namespace: "", name: "", status, diagnostics: [diagnostic] };
  });
  const all = [...resources, ...ofRun];
  const suites = [...groupBy(all, ({ file }) => [file ?? NAME])].flatMap(([name, cases]) =>
    element("testsuite", { name, ...countsOf(cases) }, cases.flatMap(caseOf)),
  );
  const root = element("testsuites", { name: NAME, ...countsOf(all) }, suites);
  stream.write(['<?xml version="1.0" encoding="UTF-8"?>', ...root, ""].join("\n"));
};

function countsOf(resources: readonly ResourceReport[]): Record<string, number> {
  const count = (wanted: string) => resources.filter(({ status }) => status === wanted).length;
  return { tests: resources.length, failures: count("invalid"), errors: 0, skipped: count("skipped") };
}

function caseOf(resource: ResourceReport): string[] {
  const { file, line, status } = resource;
  const diagnostics = diagnosticsOf(resource);
  const details = diagnostics.map((diagnostic) => escapeXml(lineOf(diagnostic))).join("&#10;");
  const first = diagnostics.find(isError) ?? diagnostics.find(({ fails }) => fails) ?? diagnostics[0];
  const children = status === "skipped" ? element("skipped", { message: "no definition of this kind" }, []) : [];
  if (first && status === "invalid") {
    children.push(`<failure${attributesOf({ type: first.code, message: sentenceOf(first) })}>${details}</failure>`);
  } else if (first) {
    children.push(`<system-out>${details}</system-out>`);
  }
  const name = subjectOf(resource) || (line === undefined ? "input" : `document at line ${line}`);
  return element("testcase", { name, classname: file ?? NAME, file, line }, children);
}

function lineOf(diagnostic: Diagnostic): string {
  return [placeOf(diagnostic), diagnostic.severity, `${sentenceOf(diagnostic)} [${diagnostic.code}]`]
    .filter(Boolean)
    .join(": ");
}

function element(tag: string, attributes: object, children: readonly string[]): string[] {
  const opening = `<${tag}${attributesOf(attributes)}`;
  return children.length === 0
    ? [`${opening}/>`]
    : [`${opening}>`, ...children.map((line) => `  ${line}`), `</${tag}>`];
}

function attributesOf(attributes: object): string {
  return Object.entries(attributes)
    .map(([name, value]) => (value === undefined ? "" : ` ${name}="${escapeXml(String(value))}"`))
    .join("");
}

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** XML 1.0 cannot hold most control characters even as references, so `printable` spells them out. */
function escapeXml(text: string): string {
  return printable(text).replace(/[&<>"]/g, (character) => ENTITIES[character] ?? character);
}
