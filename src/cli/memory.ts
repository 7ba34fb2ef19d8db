import { Command, Option } from "commander";
import type { Answer, Operation, Question } from "../api/endpoints.ts";
import { InputError } from "../base/errors.ts";
import { addCheckOptions, addRemovalOptions, type CheckFlags, withCheckInput } from "./memory-checks.ts";
import type * as Text from "./memory-text.ts";
import { connect, type DaemonFlags, daemonSubcommand } from "./options.ts";

type Flags<Name extends Operation> = DaemonFlags & Question<Name>;

/** Asks the daemon, passing on every flag that is not about how to reach it, and prints the answer. */
async function ask<Name extends Operation>(
  name: Name,
  given: Flags<Name>,
  pick: (text: typeof Text) => (answer: Answer<Name>) => string,
): Promise<void> {
  const { config, url, json, ...input } = given;
  const [call, text, { print }] = await Promise.all([
    connect({ config, url }),
    import("./memory-text.ts"),
    import("./print.ts"),
  ]);
  print({ json }, await call(name, input as Question<Name>), pick(text));
}

export const memoryCommand = new Command("memory").description(
  "Record, recall and manage memories, through a running daemon",
);

const subcommand = (usage: string, description: string): Command => daemonSubcommand(memoryCommand, usage, description);
const by = (): Option => new Option("--by <user urn>", "who decided, for the audit trail");
const asset = (): Option => new Option("--asset <urn>", "only memories that depend on this entity or column");
const reveal = (): Option => new Option("--reveal", "show what expired memories said");

addCheckOptions(subcommand("record", "Record a memory"))
  .requiredOption("--title <text>", "a short name for it")
  .addOption(new Option("--text <text>", "the conclusion").conflicts("file"))
  .option("--file <path>", "read the conclusion from a file")
  .requiredOption("--depends-on <urns...>", "the entities or columns that make it true")
  .option("--supersedes <urn>", "an expired memory that this one replaces")
  .option("--recorded-by <user urn>", "who to escalate to when the dependencies have no owner")
  .action(async ({ file, ...flags }: Omit<Flags<"record">, "check"> & CheckFlags & { file?: string }) => {
    const text = file ? (await import("../config/yaml.ts")).readText(file) : flags.text;
    if (text === undefined) throw new InputError("give the conclusion with --text or --file");
    await ask("record", { ...withCheckInput(flags), text } as Flags<"record">, ({ saved }) => saved);
  });

subcommand("recall [question...]", "Find the memories that answer a question and still hold")
  .addOption(asset())
  .option("--limit <number>", "most memories to return (default: 10)")
  .action((words: string[], flags: Flags<"recall">) =>
    ask("recall", { ...flags, q: words.join(" ") }, ({ recalled }) => recalled),
  );

subcommand("list [words...]", "List memories, newest first")
  .option("--status <status>", "valid, suspect or expired", (status) => status.toUpperCase())
  .addOption(asset())
  .option("--limit <number>", "memories on a page (default: 50)")
  .option("--offset <number>", "memories to skip")
  .addOption(reveal())
  .action((words: string[], flags: Flags<"list">) =>
    ask("list", { ...flags, q: words.join(" ") }, ({ listed }) => listed),
  );

subcommand("explain <urn>", "Show what a memory rests on, what has changed, and its history")
  .addOption(reveal())
  .action((urn: string, flags: Flags<"explain">) => ask("explain", { ...flags, urn }, ({ explained }) => explained));

subcommand("validate [urns...]", "Check memories against DataHub now: those named, or all")
  .addOption(asset())
  .option("--apply", "save the verdicts and write them to DataHub; without it this is a dry run")
  .action((urns: string[], flags: Flags<"validate">) =>
    ask("validate", { ...flags, urns: urns.length > 0 ? urns : undefined }, ({ validated }) => validated),
  );

subcommand("confirm <urn>", "Vouch for a suspect memory, making the catalog as it is now its baseline")
  .addOption(by())
  .action((urn: string, flags: Flags<"confirm">) => ask("confirm", { ...flags, urn }, ({ saved }) => saved));

subcommand("restore [urn]", "Bring an expired memory back, with the catalog as it is now as its baseline")
  .option("--returned", "instead, restore every memory whose dropped columns have all come back")
  .addOption(by())
  .action((urn: string | undefined, { returned, ...flags }: Flags<"restoreReturned"> & { returned?: boolean }) => {
    if (Boolean(urn) === Boolean(returned)) throw new InputError("give either a memory's URN or --returned");
    return urn
      ? ask("restore", { ...flags, urn }, ({ saved }) => saved)
      : ask("restoreReturned", flags, ({ restored }) => restored);
  });

addRemovalOptions(addCheckOptions(subcommand("amend <urn>", "Set or remove a memory's expiry date or check")))
  .addOption(by())
  .action((urn: string, flags: DaemonFlags & CheckFlags) =>
    ask("amend", { ...withCheckInput(flags), urn }, ({ saved }) => saved),
  );

subcommand("adopt <urn>", "Make an existing DataHub document a memory that depends on its related assets")
  .option("--withdraw", "on expiry, also unpublish it and replace its text; otherwise it is only tagged and withheld")
  .addOption(by())
  .action((urn: string, flags: Flags<"adopt">) => ask("adopt", { ...flags, urn }, ({ saved }) => saved));

subcommand(
  "forget <urn>",
  "Stop watching a memory. A recorded one is removed; an adopted document is left as it was",
).action((urn: string, flags: Flags<"forget">) => ask("forget", { ...flags, urn }, ({ forgotten }) => forgotten));
