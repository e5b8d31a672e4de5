import { join } from "node:path";
import { temporaryFolder } from "../support/temporary-folder.js";

/**
 * Makes a folder for each of a Pod's volumes, with the files of its Secret or ConfigMap, and gives the folders by name.
 * It gives `undefined` while one of those objects is missing.
 */
export async function writeVolumes(cluster, { metadata, spec }) {
  const read = (path) => cluster.call("GET", join("/api/v1/namespaces", metadata.namespace, path));
  const folders = {};
  for (const { name, secret, configMap } of spec.volumes ?? []) {
    let source = { data: {} };
    if (secret) source = await read(`secrets/${secret.secretName}`);
    if (configMap) source = await read(`configmaps/${configMap.name}`);
    if (!source) return undefined;
    const items = (secret ?? configMap)?.items ?? Object.keys(source.data).map((key) => ({ key, path: key }));
    const files = items.map(({ key, path }) => [path, Buffer.from(source.data[key], secret ? "base64" : "utf8")]);
    folders[name] = temporaryFolder(Object.fromEntries(files));
  }
  return folders;
}
