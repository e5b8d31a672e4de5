import { readFileSync } from "node:fs";
import { load, loadAll } from "js-yaml";

const read = (name) => readFileSync(new URL(`../../fixtures/deploy/monitoring/${name}`, import.meta.url), "utf8");

export const podMonitors = loadAll(read("pod-monitors.yaml"));
export const ruleFile = load(read("alerts.yaml")).spec;
export const alertRules = ruleFile.groups.flatMap(({ rules }) => rules);

/** Each query of the dashboard, with the `title` of its panel. */
export const panelQueries = JSON.parse(read("dashboard.json")).panels.flatMap(({ title, targets = [] }) =>
  targets.map((target) => ({ title, ...target })),
);

/** The labels that a legend or an alert's summary prints. */
export const labelsShownBy = (text = "") =>
  [...text.matchAll(/\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g)].map(([, label]) => label);
