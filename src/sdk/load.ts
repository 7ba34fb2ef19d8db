import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Jiti } from "jiti";
import { InputError, messageOf } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Handler } from "../jobs/handler.ts";
import type { HostContext } from "./context-calls.ts";
import { RestartingThread, remoteHandler } from "./remote-handler.ts";
import { HandlerThread } from "./thread.ts";

const MODULE = /\.[cm]?[jt]s$/;
const NOT_A_HANDLER = /^[._]|\.(d|test|spec|config)\.[cm]?[jt]s$/;

function filesOf(entry: string, baseDir: string, jiti: Jiti): string[] {
  const path = resolve(baseDir, entry);
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isFile()) return [path];
  if (found) {
    const names = readdirSync(path).filter((name) => MODULE.test(name) && !NOT_A_HANDLER.test(name));
    if (names.length === 0) throw new InputError(`handlers: ${path} holds no JavaScript or TypeScript file`);
    return names.sort().map((name) => join(path, name));
  }
  // Packages are looked for beside the config file, then beside Vigil.
  const url = /^[./]/.test(entry)
    ? undefined
    : (jiti.esmResolve(entry, { try: true }) ?? jiti.esmResolve(entry, { try: true, parentURL: import.meta.url }));
  if (url?.startsWith("file:")) return [fileURLToPath(url)];
  throw new InputError(`handlers: ${entry} is not a file, a folder or an installed package, looking from ${baseDir}`);
}

/** Imports and checks the users' own handlers, on a worker thread. Any mistake is one line that names its file. */
export async function loadUserHandlers(
  config: Config,
  log: Logger,
  builtInNames: string[],
): Promise<Handler<HostContext>[]> {
  if (config.handlers.length === 0) return [];
  const jiti = (await import("jiti")).createJiti(join(config.base_dir, "vigil.yml"), { fsCache: false });
  const files = [...new Set(config.handlers.flatMap((entry) => filesOf(entry, config.base_dir, jiti)))];
  const thread = new HandlerThread(config, log, { dedicated: false });
  const shared = new RestartingThread(config, log, files, thread);
  const owners = new Map(builtInNames.map((name) => [name, "a built-in handler"]));
  const handlers: Handler<HostContext>[] = [];
  for (const file of files) {
    try {
      for (const declaration of await thread.load(file)) {
        const owner = owners.get(declaration.name);
        if (owner) throw new Error(`the name ${declaration.name} is taken by ${owner}`);
        owners.set(declaration.name, file);
        handlers.push(remoteHandler(declaration, shared, () => new RestartingThread(config, log, [file])));
      }
    } catch (error) {
      thread.close();
      throw new InputError(`${file}: ${messageOf(error).replace(/\s+/g, " ").trim()}`);
    }
  }
  return handlers;
}
