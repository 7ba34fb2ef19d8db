import { BUILT_IN_HANDLERS } from "../../handlers/index.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { Handler } from "../jobs/handler.ts";
import { loadUserHandlers } from "../sdk/load.ts";
import type { Context } from "./context.ts";

/** Loads the configured handlers, none of which may have the name of a built-in one. */
export function loadHandlers(config: Config, log: Logger): Promise<Handler<Context>[]> {
  const builtInNames = BUILT_IN_HANDLERS.map(({ name }) => name);
  return loadUserHandlers(config, log, builtInNames);
}
