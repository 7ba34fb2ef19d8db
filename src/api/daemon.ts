import { z } from "zod";
import { statusSchema } from "../memory/rules/finding.ts";

const letterId = z.strictObject({ id: z.string().regex(/^\w{1,64}$/) });

const deadLetter = z.object({
  id: z.string(),
  handler: z.string().nullable(),
  key: z.string().nullable().describe("Set if it is work that can be retried"),
  origin: z.string().nullable().describe("The event, such as topic/partition@offset"),
  cause: z.string(),
  sample: z.string().nullable().describe("The start of an unreadable metric point or alert, in base64"),
  failedAt: z.string(),
});

export const DAEMON_OPERATIONS = {
  status: {
    input: z.strictObject({}),
    output: z.object({
      version: z.string(),
      dryRun: z.boolean(),
      ready: z.boolean(),
      problems: z.array(z.string()),
      warnings: z.array(z.string()).describe("Problems that do not make the daemon unready"),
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
      memories: z.record(statusSchema, z.number()).nullable(),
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
