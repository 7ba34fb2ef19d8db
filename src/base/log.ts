import { type DestinationStream, destination, type Logger, pino, stdTimeFunctions } from "pino";
import { framesOf, messageOf } from "./errors.ts";

export type { Logger };

/** Logs JSON lines to stderr, so that stdout is free for a command's results and for MCP. */
export function createLogger(level: string, stream: DestinationStream = destination(2)): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: {
        level: (label) => ({ level: label }),
        log: (fields) => (fields.err ? { ...fields, stack: framesOf(fields.err) } : fields),
      },
      // Client libraries attach their connection settings, passwords included, to the errors that they throw.
      serializers: { err: messageOf },
    },
    stream,
  );
}
