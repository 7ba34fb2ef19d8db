import { Command } from "commander";
import type { Answer, Operation, Question } from "../api/endpoints.ts";
import type * as Text from "./guard-text.ts";
import { connect, type DaemonFlags, daemonSubcommand } from "./options.ts";

/** Calls the daemon and prints its answer. The renderers are imported only now, so that `--help` stays quick. */
async function ask<Name extends Operation>(
  name: Name,
  flags: DaemonFlags,
  input: Question<Name>,
  rendererIn: (text: typeof Text) => (answer: Answer<Name>) => string,
): Promise<void> {
  const [call, text, { print }] = await Promise.all([connect(flags), import("./guard-text.ts"), import("./print.ts")]);
  print(flags, await call(name, input), rendererIn(text));
}

export const guardCommand = new Command("guard").description("Watch tables for faults, through a running daemon");

daemonSubcommand(
  guardCommand,
  "watch <model>",
  "Guard every table upstream of a model, dataset or dashboard, by name or URN",
).action((urn: string, flags: DaemonFlags) => ask("watch", flags, { urn }, (text) => text.renderWatch));

daemonSubcommand(guardCommand, "list", "List guards with their last runs, failing ones first")
  .option("--state <state>", "failing, error, pending or passing")
  .option("--limit <number>", "guards on a page (default: 50)")
  .option("--offset <number>", "guards to skip")
  .action(({ state, limit, offset, ...flags }: DaemonFlags & Question<"guards">) =>
    ask("guards", flags, { state, limit, offset }, (text) => text.renderGuards),
  );

daemonSubcommand(guardCommand, "run <table>", "Run a table's guard now").action((urn: string, flags: DaemonFlags) =>
  ask("runGuard", flags, { urn }, (text) => text.renderRun),
);

daemonSubcommand(
  guardCommand,
  "accept <table>",
  "Make a table's current state its baseline, and resolve its incident",
).action((urn: string, flags: DaemonFlags) => ask("acceptGuard", flags, { urn }, (text) => text.renderAcceptance));

daemonSubcommand(
  guardCommand,
  "remove <table-or-model>",
  "Remove a table's guard, or undo the watch on a model",
).action((urn: string, flags: DaemonFlags) => ask("removeGuard", flags, { urn }, (text) => text.renderRemoval));
