import { addAbortSignal } from "node:stream";
import { createTranslator } from "../../../translators/translate.js";
import { kindsOf } from "../../manifests/load-manifests.js";
import { watchManifests } from "../../manifests/watch-manifests.js";
import { createSecretOverlay } from "../../serve/environment-secrets.js";
import type { InputFlags } from "../flags.js";
import { checkGatewaysExist } from "../translate/run.js";
import type { ServeContext, Source } from "./source.js";

export interface FilesFlags extends InputFlags {
  secret?: string[];
}

export function serveFiles(paths: string[], flags: FilesFlags, context: ServeContext): Promise<Source> {
  const { logger } = context;
  const options = context.options({ listenAddress: "127.0.0.1", hostPickers: "unserved" });
  const withSecrets = createSecretOverlay(flags.secret ?? [], options.namespace, process.env);
  const translator = createTranslator(options);
  // Otherwise Ctrl-C would go unheard while we wait for the end of stdin.
  if (paths.includes("-"))
    addAbortSignal(
      context.signal,
      process.stdin.on("error", () => {}),
    );
  let isFirst = true;
  return watchManifests(paths, {
    exclude: flags.exclude,
    crds: options.crds,
    kinds: kindsOf(options.plugins),
    logger,
    onChange(objects) {
      const translation = translator.translate(withSecrets(objects));
      if (isFirst) checkGatewaysExist(options.gateways, translation);
      context.publish(translation);
      logger.info({ objects: objects.length }, isFirst ? "read the manifests" : "read the manifests again");
      isFirst = false;
    },
  });
}
