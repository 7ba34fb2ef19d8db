import { z } from "zod";
import { listedStatus, switched } from "../memory/fields.ts";

const letterId = z.strictObject({ id: z.string().regex(/^\w{1,64}$/) });

const deadLetter = z.object({
  id: z.string(),
  title: z.string().describe("Which alert, message or work it is"),
  details: z.array(z.string()).describe("What an undelivered message says"),
  entities: z.array(z.string()).describe("The URNs of the first few entities that it concerns"),
  handler: z.string().nullable(),
  key: z.string().nullable().describe("Set if it is work that can be retried"),
  origin: z.string().nullable().describe("The event, such as topic/partition@offset"),
  cause: z.string(),
  sample: z.string().nullable().describe("The start of an unreadable metric point or alert, in base64"),
  sampleText: z.string().nullable().describe("The same as text, unless it is binary"),
  failedAt: z.string(),
});

const connection = z.object({
  kind: z.enum(["warehouse", "channel"]),
  name: z.string(),
  problem: z.string().nullable().describe("It is among the warnings too"),
  triedAt: z.string().nullable().describe("When it last answered or failed to. Null if that is not known"),
});

export type DeadLetterView = z.infer<typeof deadLetter>;
export type ConnectionStatus = z.infer<typeof connection>;

export const DAEMON_OPERATIONS = {
  status: {
    input: z.strictObject({
      check: switched.describe("First try the idle warehouses where that costs nothing, once a minute at most"),
    }),
    output: z.object({
      version: z.string(),
      dryRun: z.boolean(),
      ready: z.boolean(),
      problems: z.array(z.string()),
      warnings: z.array(z.string()).describe("Problems that do not make the daemon unready"),
      connections: z.array(connection),
      frontendUrl: z.string().describe("DataHub's UI"),
      source: z
        .object({
          kind: z.enum(["kafka", "poll"]),
          consumed: z.number(),
          lag: z.number().nullable(),
          progressedAt: z.number(),
        })
        .nullable(),
      queues: z.array(
        z.object({ handler: z.string(), waiting: z.number(), active: z.number(), oldestSeconds: z.number() }),
      ),
      deadLetters: z.number().nullable().describe("Null while the ledger cannot be read"),
      slowWrites: z.number().nullable().describe("Writes that GMS times out on, which are still being tried"),
      memories: z.record(listedStatus, z.number()).nullable(),
    }),
  },
  deadLetters: {
    input: z.strictObject({
      limit: z.coerce.number().int().min(1).max(1000).default(50),
      offset: z.coerce.number().int().min(0).max(1e9).default(0),
    }),
    output: z.object({ total: z.number(), deadLetters: z.array(deadLetter) }),
  },
  retryDeadLetter: { input: letterId, output: letterId },
  dismissDeadLetter: { input: letterId, output: letterId },
};
