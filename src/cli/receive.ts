import { resolve } from "node:path";
import { Command } from "commander";
import { InputError } from "../base/errors.ts";
import type { RunResult } from "../daemon/receive.ts";
import { configOption, exitAfterOutput } from "./options.ts";

interface Flags {
  config?: string;
  handlers?: string[];
  dryRun?: boolean;
  json?: boolean;
}

function lineOf({ handler, keys, error }: RunResult): string {
  return `${error === null ? "ok    " : "FAILED"}  ${[handler, ...keys].join("  ")}${error === null ? "" : `: ${error}`}`;
}

export const receiveCommand = new Command("receive")
  .description("Run a saved event through your own handlers, with no daemon")
  .argument("<file>", "JSON: a change-log record, a metric point or an alert, or a list of them")
  .addOption(configOption())
  .option("--handlers <paths...>", "files or folders to use instead of the configured handlers")
  .option("--dry-run", "write nothing to DataHub")
  .option("--json", "print JSON")
  .action(async (file: string, flags: Flags) => {
    const loaded = (await import("../config/load.ts")).loadConfig(flags.config);
    const config = { ...loaded, handlers: flags.handlers?.map((path) => resolve(path)) ?? loaded.handlers };
    if (config.handlers.length === 0)
      throw new InputError("no handlers are configured: set handlers, or give --handlers");
    const text = (await import("../config/files.ts")).readText(file);
    const batch = (await import("../sdk/saved-events.ts")).parseSavedEvents(text, file, config.metrics.model_label);
    const log = (await import("../base/log.ts")).createLogger(config.log_level);
    const handlers = await (await import("../daemon/user-handlers.ts")).loadHandlers(config, log);
    const { receive } = await import("../daemon/receive.ts");
    const runs = await receive(batch, handlers, { config, log, dryRun: flags.dryRun ?? false });
    const { print } = await import("./print.ts");
    print(flags, { runs }, () => runs.map(lineOf).join("\n") || "No handler had work for this event.");
    exitAfterOutput(runs.every(({ error }) => error === null));
  });
