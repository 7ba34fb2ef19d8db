import { deadLettersCommand } from "./dead-letters.ts";
import { guardCommand } from "./guard.ts";
import { memoryCommand } from "./memory.ts";
import { runProgram } from "./program.ts";
import { statusCommand } from "./status.ts";

// The commands that only call the daemon. Their bundle is one file, so all that they import, even lazily, is loaded at once.
await runProgram([statusCommand, memoryCommand, guardCommand, deadLettersCommand]);
