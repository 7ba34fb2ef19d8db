import { type DestinationStream, destination, type Logger, pino, stdTimeFunctions } from "pino";
import { framesOf, messageOf } from "./errors.ts";

export type { Logger };

/** JSON lines on stderr, which leaves stdout to results and MCP. */
export function createLogger(level: string, stream: DestinationStream = destination(2)): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: {
        level: (label) => ({ level: label }),
        log: (fields) => (fields.err ? { ...fields, stack: framesOf(fields.err) } : fields),
      },
      // Clients hang their connection settings, passwords included, on the errors that they throw.
      serializers: { err: messageOf },
    },
    stream,
  );
}
