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
import { runProgram } from "./program.ts";
import { receiveCommand } from "./receive.ts";
import { replayCommand } from "./replay.ts";
import { runCommand } from "./run.ts";
import { sandboxCommand } from "./sandbox.ts";
import { statusCommand } from "./status.ts";
import { useBaselineCompiler } from "./webassembly.ts";

// These are the commands that run WebAssembly in their own process.
for (const command of [
  demoCommand,
  doctorCommand,
  runCommand,
  diagnoseCommand,
  linkCommand,
  replayCommand,
  receiveCommand,
])
  command.hook("preAction", useBaselineCompiler);

// Each command's file declares its flags and imports its implementation only when it runs, so that help is instant.
await runProgram([
  demoCommand,
  initCommand,
  doctorCommand,
  runCommand,
  statusCommand,
  memoryCommand,
  impactCommand,
  diagnoseCommand,
  linkCommand,
  guardCommand,
  replayCommand,
  deadLettersCommand,
  receiveCommand,
  mcpCommand,
  sandboxCommand,
]);
