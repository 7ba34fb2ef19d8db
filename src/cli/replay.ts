import { Command } from "commander";
import { type DaemonFlags, withDaemon } from "./options.ts";

export interface ReplayFlags extends DaemonFlags {
  from: string;
  to: string;
  metric?: string;
  metrics?: string;
}

export const replayCommand = withDaemon(
  new Command("replay")
    .description(
      "Compare, for past days, when guards would have failed and when the model's own alarm would have sounded",
    )
    .argument("<model>", "a model, model group or deployment, by name or URN")
    .requiredOption("--from <date>", "the first day")
    .requiredOption("--to <date>", "the last day")
    .option("--metric <name>", "the model's metric (default: the one that regressed last, else one with a rule)")
    .option("--metrics <file>", "metric points, as a JSON list or one on each line (default: a running daemon's)"),
)
  .option("--json", "print JSON")
  .action(async (model: string, flags: ReplayFlags) => {
    const [{ runReplay }, { renderReplay }, { print }] = await Promise.all([
      import("./replay-run.ts"),
      import("./replay-text.ts"),
      import("./print.ts"),
    ]);
    print(flags, await runReplay(model, flags), renderReplay);
  });
