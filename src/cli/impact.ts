import { Command, InvalidArgumentError } from "commander";
import type { Report } from "../impact/api.ts";
import type { BranchOptions } from "../impact/files/branch.ts";
import { connect, type DaemonFlags, withDaemon } from "./options.ts";

type Counts = Report["counts"];

const CONDITIONS = {
  expired: ({ expired }: Counts) => expired > 0,
  suspect: ({ expired, suspect }: Counts) => expired + suspect > 0,
  models: ({ models }: Counts) => models > 0,
};
type Condition = keyof typeof CONDITIONS;

/** An error exits with 1. */
const EXIT = { failed: 2, unchecked: 3 };

function parseConditions(list: string, earlier: Condition[] = []): Condition[] {
  const names = list.split(",").map((name) => name.trim().toLowerCase());
  if (!names.every((name) => Object.hasOwn(CONDITIONS, name)))
    throw new InvalidArgumentError(`Use ${Object.keys(CONDITIONS).join(", ")}, or several with commas.`);
  return [...earlier, ...(names as Condition[])];
}

export const impactCommand = withDaemon(new Command("impact"))
  .description("List the memories and ML models that a branch would affect, before it merges. It writes nothing")
  .argument("<file>", "the branch's dbt manifest.json, or a metadata file that `datahub ingest` wrote")
  .option("--base <manifest>", "the main branch's manifest; what is the same in both is taken as unchanged")
  .option("--env <env>", "the env of the dbt project in DataHub (default: PROD, or its only one)")
  .option("--platform-instance <name>", "its platform instance, if DataHub has the project in several")
  .option("--fail-on <conditions>", "exit with 2 on: expired, suspect (or expired), models", parseConditions)
  .option("--json", "print JSON instead of Markdown")
  .action(async (file: string, flags: DaemonFlags & BranchOptions & { failOn?: Condition[] }) => {
    const [{ readBranch }, { markdownOf }] = await Promise.all([
      import("../impact/files/branch.ts"),
      import("./impact-markdown.ts"),
    ]);
    const branch = readBranch(file, flags);
    const report = await (await connect(flags, { asAgent: true }))("impact", branch);
    console.log(flags.json ? JSON.stringify(report, null, 2) : markdownOf(report));
    if (flags.failOn?.some((name) => CONDITIONS[name](report.counts))) process.exitCode = EXIT.failed;
    else if (flags.failOn && report.counts.unchecked > 0) process.exitCode = EXIT.unchecked;
  });
