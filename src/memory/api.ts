import { z } from "zod";
import { MAX_TEXT_BYTES } from "../datahub/documents.ts";
import { AMEND, CHECK_INPUT, CHECK_OUTPUT } from "./checks/api.ts";
import { documentUrn, limit, memoryView, person, prose, question, switched, urn } from "./fields.ts";
import { RECALL } from "./recall/api.ts";
import { findingSchema, statusSchema } from "./rules/finding.ts";

// What the CLI, HTTP and MCP take and give. All three call the same functions.

const MAX_DEPENDENCIES = 200;

const action = z.enum([
  "recorded",
  "adopted",
  "rebuilt",
  "validated",
  "edited",
  "document-changed",
  "confirmed",
  "restored",
  "withdrawn",
  "superseded",
  "amended",
]);

const historyEntry = z.object({
  at: z.string(),
  action,
  by: z.string().nullable(),
  from: statusSchema.nullable(),
  status: statusSchema,
  reason: z.string(),
  findings: z.array(findingSchema),
  escalateTo: z.array(z.string()),
  auditUrn: z.string().nullable(),
});

const saved = z.object({ urn: z.string(), status: statusSchema, reason: z.string(), dependsOn: z.array(z.string()) });
const decision = z.strictObject({ urn: documentUrn, by: person.optional().describe("Who decided") });
const reveal = switched.describe("Include the title and text of expired memories");

export const MEMORY_OPERATIONS = {
  record: {
    input: z.strictObject({
      title: prose.max(500),
      text: prose.refine(
        (text) => Buffer.byteLength(text) <= MAX_TEXT_BYTES,
        `must be at most ${MAX_TEXT_BYTES} bytes`,
      ),
      dependsOn: z
        .array(urn)
        .min(1, "name at least one entity or column that the memory rests on")
        .max(MAX_DEPENDENCIES)
        .describe(
          "URNs of what makes it true. Prefer columns, urn:li:schemaField:(<dataset urn>,<column>), to whole tables",
        ),
      supersedes: documentUrn.optional().describe("An expired memory that this one replaces"),
      recordedBy: person.optional().describe("Who to escalate to when the dependencies have no owner"),
      ...CHECK_INPUT,
    }),
    output: saved.extend({
      created: z.boolean().describe("False if the same memory was already recorded"),
      ...CHECK_OUTPUT,
    }),
  },
  recall: RECALL,
  list: {
    input: z.strictObject({
      q: question.optional().describe("Words that must all occur"),
      status: statusSchema.optional(),
      asset: urn.optional(),
      limit: limit(50, 1000),
      offset: z.coerce.number().int().min(0).max(1e9).default(0),
      reveal,
    }),
    output: z.object({ total: z.number(), counts: z.record(statusSchema, z.number()), memories: z.array(memoryView) }),
  },
  explain: {
    input: z.strictObject({ urn: documentUrn, reveal }),
    output: memoryView.extend({
      checkedAt: z.string(),
      findings: z.array(findingSchema.extend({ description: z.string() })),
      notes: z.array(z.string()),
      watching: z.array(z.object({ urn: z.string(), fingerprint: z.string() })),
      history: z.array(historyEntry).describe("Newest first"),
      ...CHECK_OUTPUT,
    }),
  },
  validate: {
    input: z.strictObject({
      urns: z.array(documentUrn).max(1000).optional().describe("Memories to check. With no asset either, all are"),
      asset: urn.optional().describe("Check the memories that depend on this entity"),
      apply: z
        .boolean()
        .default(false)
        .describe("Save the verdicts and write them to DataHub. Otherwise only report them"),
    }),
    output: z.object({
      applied: z.boolean(),
      checked: z.number(),
      changed: z.number(),
      changes: z
        .array(z.object({ urn: z.string(), from: statusSchema, to: statusSchema, reason: z.string() }))
        .describe("The first 1,000"),
    }),
  },
  confirm: { input: decision, output: saved },
  restore: { input: decision, output: saved },
  restoreReturned: { input: decision.omit({ urn: true }), output: z.object({ restored: z.array(saved) }) },
  amend: AMEND,
  adopt: {
    input: decision.extend({
      withdraw: z.boolean().default(false).describe("On expiry, also unpublish it and replace its text"),
    }),
    output: saved,
  },
  forget: { input: decision.omit({ by: true }), output: z.object({ urn: z.string() }) },
};

type Operations = typeof MEMORY_OPERATIONS;
export type Input<Name extends keyof Operations> = z.output<Operations[Name]["input"]>;
export type Output<Name extends keyof Operations> = z.output<Operations[Name]["output"]>;
export type MemoryView = z.infer<typeof memoryView>;
export type HistoryEntry = z.infer<typeof historyEntry>;
export type Action = z.infer<typeof action>;
