import { Command, Option } from "commander";
import type { Answer, Operation, Question } from "../api/endpoints.ts";
import { InputError } from "../base/errors.ts";
import { addCheckOptions, addRemovalOptions, type CheckFlags, withCheckInput } from "./memory-checks.ts";
import type * as Text from "./memory-text.ts";
import type { ExportFlags } from "./memory-transfer.ts";
import { connect, type DaemonFlags, daemonSubcommand, withDaemon } from "./options.ts";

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
const by = (): Option => new Option("--by <user>", "who decided, for the audit trail");
const asset = (): Option =>
  new Option("--asset <name or urn>", "only memories on this table, column or other entity, or on its siblings");
const reveal = (): Option => new Option("--reveal", "show what expired memories said");
const status = (choices: string): Option =>
  new Option("--status <status>", choices).argParser((given) => given.toUpperCase());
const filtered = (command: Command): Command =>
  command
    .addOption(asset())
    .option("--owner <name or urn>", "only memories that escalate to this user or group")
    .option("--domain <name or urn>", "only memories with a dependency in this domain, or in one below it");
const deciding = (command: Command): Command =>
  filtered(
    command
      .option("--revision <revision>", "the revision that explain or causes showed; it is refused if that has moved")
      .option("--cause <id>", "instead, all the memories of this cause, under the filters that it was listed with"),
  ).addOption(by());

type DecisionFlags = Partial<Flags<"confirmCause">>;

/** Confirms or restores one memory, or the memories of a cause. */
function decide(verb: "confirm" | "restore", urn: string | undefined, flags: DecisionFlags): Promise<void> {
  const { cause, revision, asset, owner, domain } = flags;
  if (urn && !cause) {
    if (asset || owner || domain) throw new InputError("--asset, --owner and --domain go with --cause");
    return ask(verb, { ...flags, urn }, ({ saved }) => saved);
  }
  if (urn || !cause)
    throw new InputError(`give either a memory's URN or --cause${verb === "restore" ? " or --returned" : ""}`);
  if (!revision) throw new InputError('--cause needs the --revision that "vigil memory causes" shows beside it');
  return ask(`${verb}Cause`, { ...flags, cause, revision }, ({ decided }) => decided);
}

addCheckOptions(subcommand("record", "Record a memory"))
  .requiredOption("--title <text>", "a short name for it")
  .addOption(new Option("--text <text>", "the conclusion").conflicts("file"))
  .option("--file <path>", "read the conclusion from a file")
  .requiredOption(
    "--depends-on <dependencies...>",
    "what makes it true: names such as orders.total, SQL queries or URNs",
  )
  .option("--supersedes <urn>", "a memory that this one corrects, which is never served again")
  .option("--recorded-by <user>", "who to escalate to when the dependencies have no owner")
  .action(async ({ file, ...flags }: Omit<Flags<"record">, "check"> & CheckFlags & { file?: string }) => {
    const text = file ? (await import("../config/files.ts")).readText(file) : flags.text;
    if (text === undefined) throw new InputError("give the conclusion with --text or --file");
    await ask("record", { ...withCheckInput(flags), text } as Flags<"record">, ({ recorded }) => recorded);
  });

subcommand("recall [question...]", "Find the memories that answer a question and still hold")
  .addOption(asset())
  .option("--limit <number>", "most memories to return (default: 10)")
  .action((words: string[], flags: Flags<"recall">) =>
    ask("recall", { ...flags, q: words.join(" ") }, ({ recalled }) => recalled),
  );

filtered(subcommand("list [words...]", "List memories, newest first"))
  .addOption(status("valid, suspect, expired or unpublished"))
  .option("--cause <id>", "only the memories of this cause")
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

filtered(subcommand("causes", "Group suspect and expired memories by what changed, largest group first"))
  .addOption(status("suspect or expired"))
  .option("--limit <number>", "causes on a page (default: 50)")
  .option("--offset <number>", "causes to skip")
  .action((flags: Flags<"causes">) => ask("causes", flags, ({ causes }) => causes));

deciding(
  subcommand("confirm [urn]", "Vouch for a suspect memory, making the catalog as it is now its baseline"),
).action((urn: string | undefined, flags: DecisionFlags) => decide("confirm", urn, flags));

deciding(subcommand("restore [urn]", "Bring an expired memory back, with the catalog as it is now as its baseline"))
  .addOption(
    new Option("--returned", "instead, restore every memory whose dropped columns have all come back").conflicts([
      "cause",
      "revision",
      "asset",
      "owner",
      "domain",
    ]),
  )
  .action((urn: string | undefined, { returned, ...flags }: DecisionFlags & { returned?: boolean }) => {
    if (returned && urn) throw new InputError("give either a memory's URN or --returned");
    return returned ? ask("restoreReturned", flags, ({ restored }) => restored) : decide("restore", urn, flags);
  });

addRemovalOptions(addCheckOptions(subcommand("amend <urn>", "Set or remove a memory's expiry date or check")))
  .addOption(by())
  .action((urn: string, flags: DaemonFlags & CheckFlags) =>
    ask("amend", { ...withCheckInput(flags), urn }, ({ saved }) => saved),
  );

filtered(
  withDaemon(memoryCommand.command("export").description("Print memories as JSON Lines, withdrawn texts included")),
)
  .addOption(status("valid, suspect or expired"))
  .action(async (flags: ExportFlags) => (await import("./memory-transfer.ts")).exportMemories(flags));

subcommand("import <file>", "Add the memories in a JSON Lines file, or - for standard input").action(
  async (file: string, flags: DaemonFlags) => (await import("./memory-transfer.ts")).importMemories(file, flags),
);

subcommand("adopt <urn>", "Make an existing DataHub document a memory that depends on its related assets")
  .option("--withdraw", "on expiry, also unpublish it and replace its text; otherwise it is only tagged and withheld")
  .addOption(by())
  .action((urn: string, flags: Flags<"adopt">) => ask("adopt", { ...flags, urn }, ({ saved }) => saved));

subcommand(
  "forget <urn>",
  "Stop watching a memory. A recorded one is removed; an adopted document is left as it was",
).action((urn: string, flags: Flags<"forget">) => ask("forget", { ...flags, urn }, ({ forgotten }) => forgotten));
