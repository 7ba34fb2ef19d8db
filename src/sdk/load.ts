import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Jiti } from "jiti";
import pTimeout from "p-timeout";
import { BUILT_IN_HANDLERS } from "../../handlers/index.ts";
import { InputError, messageOf } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import * as api from "../index.ts";
import type { Handler } from "../jobs/handler.ts";
import { contain, contained } from "./containment.ts";
import { validateHandler } from "./validate.ts";

const IMPORT_TIMEOUT_MS = 30_000;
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

async function handlersIn(file: string, config: Config, jiti: Jiti, log: Logger): Promise<Handler[]> {
  const load = async (): Promise<Handler[]> => {
    const module = await jiti.import<{ default?: unknown }>(file);
    // Where there is no default export, jiti offers the whole module in its place. That is right for CommonJS only.
    const exported = "default" in module || "run" in module || Array.isArray(module) ? module.default : undefined;
    return [exported].flat().map((each) => validateHandler(each, config));
  };
  try {
    return await pTimeout(contained(load, log.child({ file })), {
      milliseconds: IMPORT_TIMEOUT_MS,
      message: `it was still loading after ${IMPORT_TIMEOUT_MS / 1000} s`,
    });
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error).replace(/\s+/g, " ").trim()}`);
  }
}

/** Imports and checks the users' own handlers. Any mistake is one line that names its file. */
export async function loadHandlers(config: Config, log: Logger): Promise<Handler[]> {
  if (config.handlers.length === 0) return [];
  const jiti = (await import("jiti")).createJiti(join(config.base_dir, "vigil.yml"), {
    virtualModules: { "datahub-vigil": { ...api } },
    // Its cache would be executable code in a shared temporary folder.
    fsCache: false,
  });
  const owners = new Map(BUILT_IN_HANDLERS.map(({ name }) => [name, "a built-in handler"]));
  const handlers: Handler[] = [];
  for (const file of new Set(config.handlers.flatMap((entry) => filesOf(entry, config.base_dir, jiti)))) {
    for (const handler of await handlersIn(file, config, jiti, log)) {
      const owner = owners.get(handler.name);
      if (owner) throw new InputError(`${file}: the name ${handler.name} is taken by ${owner}`);
      owners.set(handler.name, file);
      handlers.push(contain(handler, log));
    }
  }
  return handlers;
}
