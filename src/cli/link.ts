import { Command, Option } from "commander";
import { configOption } from "./options.ts";

export interface LinkFlags {
  remove?: boolean;
  versionOnly?: boolean;
  config?: string;
  json?: boolean;
}

export const linkCommand = new Command("link")
  .description("Record in DataHub which tables a model reads. With no tables, list the links")
  .argument("[model]", "a model, model group or deployment, by name or URN")
  .argument("[tables...]", "the tables that it is trained or served from, by name or URN")
  .option("--remove", "remove these tables from the model's link, or all of them if none is given")
  .addOption(new Option("--version-only", "given one version of a model, link only that version and not its group"))
  .addOption(configOption())
  .option("--json", "print JSON")
  .action(async (model: string | undefined, tables: string[], flags: LinkFlags) =>
    (await import("./link-run.ts")).runLink(model, tables, flags),
  );
