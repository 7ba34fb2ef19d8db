import { Command } from "commander";
import { messageOf } from "../base/errors.ts";
import { VERSION } from "../base/version.ts";

/** Runs the command that the process's arguments name. The help lists them in the order given. */
export async function runProgram(commands: Command[]): Promise<void> {
  const program = new Command("vigil")
    .description("Withdraws agent memories that stopped being true, and diagnoses silent ML failures, beside DataHub.")
    .version(VERSION)
    .showHelpAfterError("(add --help for usage)");
  for (const command of commands) program.addCommand(command);
  try {
    await program.parseAsync();
  } catch (error) {
    console.error(`vigil: ${messageOf(error)}`);
    process.exit(1);
  }
}
