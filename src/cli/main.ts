#!/usr/bin/env node
import { Command } from "commander";
import { messageOf } from "../base/errors.ts";
import { VERSION } from "../base/version.ts";
import { deadLettersCommand } from "./dead-letters.ts";
import { demoCommand } from "./demo.ts";
import { diagnoseCommand } from "./diagnose.ts";
import { doctorCommand } from "./doctor.ts";
import { guardCommand } from "./guard.ts";
import { impactCommand } from "./impact.ts";
import { initCommand } from "./init.ts";
import { linkCommand } from "./link.ts";
import { mcpCommand } from "./mcp.ts";
import { memoryCommand } from "./memory.ts";
import { receiveCommand } from "./receive.ts";
import { replayCommand } from "./replay.ts";
import { runCommand } from "./run.ts";
import { sandboxCommand } from "./sandbox.ts";
import { statusCommand } from "./status.ts";

// Each command's file declares its flags and imports its implementation only when it runs, so that help is instant.
const program = new Command("vigil")
  .description("Withdraws agent memories that stopped being true, and diagnoses silent ML failures, beside DataHub.")
  .version(VERSION)
  .showHelpAfterError("(add --help for usage)");

program.addCommand(demoCommand);
program.addCommand(initCommand);
program.addCommand(doctorCommand);
program.addCommand(runCommand);
program.addCommand(statusCommand);
program.addCommand(memoryCommand);
program.addCommand(impactCommand);
program.addCommand(diagnoseCommand);
program.addCommand(linkCommand);
program.addCommand(guardCommand);
program.addCommand(replayCommand);
program.addCommand(deadLettersCommand);
program.addCommand(receiveCommand);
program.addCommand(mcpCommand);
program.addCommand(sandboxCommand);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`vigil: ${messageOf(error)}`);
  process.exit(1);
}
