import { destination, type Logger, pino, stdTimeFunctions } from "pino";
import { messageOf } from "./errors.ts";

export type { Logger };

/** JSON lines on stderr, which leaves stdout to results and MCP. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Clients hang their connection settings, passwords included, on the errors that they throw.
      serializers: { err: messageOf },
    },
    destination(2),
  );
}
