import { Command } from "commander";
import { configOption } from "./options.ts";

export const runCommand = new Command("run")
  .description("Run the daemon")
  .addOption(configOption())
  .option("--dry-run", "shadow mode: show what Vigil would do, and write nothing to DataHub")
  .action(async (flags: { config?: string; dryRun?: boolean }) => {
    const signalled = new Promise<void>((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
    // On a large machine V8 lets garbage grow to several times the live heap, which can exceed a container's memory limit.
    (await import("node:v8")).setFlagsFromString("--heap-growing-percent=25");
    const config = (await import("../config/load.ts")).loadConfig(flags.config);
    const { startDaemon } = await import("../daemon/daemon.ts");
    const log = (await import("../base/log.ts")).createLogger(config.log_level);
    const handlers = await (await import("../daemon/user-handlers.ts")).loadHandlers(config, log);
    // A daemon whose embedded ledger turns out to be damaged starts again, on a new ledger.
    for (let restart = true; restart; ) {
      // All state is durable, so on a signal a daemon that is still starting need not be shut down.
      const daemon = await Promise.race([signalled, startDaemon(config, { dryRun: flags.dryRun, handlers, log })]);
      if (typeof daemon !== "object") break;
      restart = await Promise.race([
        signalled.then(() => false),
        daemon.damaged.then(() => true),
        daemon.evicted,
      ]).finally(daemon.stop);
    }
    process.exit(0);
  });
