import { z } from "zod";
import { MAX_TEXT_BYTES } from "../datahub/documents.ts";
import { AMEND, CHECK_INPUT, CHECK_OUTPUT } from "./checks/api.ts";
import {
  asset,
  dependency,
  documentUrn,
  limit,
  listedStatus,
  MAX_DEPENDENCIES,
  memoryView,
  person,
  prose,
  question,
  shortDigest,
  switched,
  urnOrName,
} from "./fields.ts";
import { RECALL } from "./recall/api.ts";
import { findingSchema, statusSchema } from "./rules/finding.ts";

// What the CLI, HTTP and MCP take and give. All three call the same functions.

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
  "rederived",
  "imported",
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
const offset = z.coerce.number().int().min(0).max(1e9).default(0);
const filters = z.strictObject({
  q: question.optional().describe("Words that must all occur"),
  asset: asset.optional(),
  owner: urnOrName
    .optional()
    .describe("A user or group that the memories escalate to, by URN, id, display name or email"),
  domain: urnOrName.optional().describe("A DataHub domain that holds one of their dependencies, by URN or name"),
});

const vouching = {
  input: decision.extend({
    revision: shortDigest.optional().describe("The memory's revision as it was shown. Without it, the one last saved"),
  }),
  output: saved,
};
const vouchingByCause = {
  input: filters.extend({
    cause: shortDigest,
    revision: shortDigest.describe("The cause's revision, as it was listed with the same filters"),
    by: decision.shape.by,
  }),
  output: z.object({ decided: z.array(saved), skipped: z.array(z.object({ urn: z.string(), reason: z.string() })) }),
};

export const MEMORY_OPERATIONS = {
  record: {
    input: z.strictObject({
      title: prose.max(500),
      text: prose.refine(
        (text) => Buffer.byteLength(text) <= MAX_TEXT_BYTES,
        `must be at most ${MAX_TEXT_BYTES} bytes`,
      ),
      dependsOn: z
        .array(dependency)
        .min(1, "name at least one entity or column that the memory rests on")
        .max(MAX_DEPENDENCIES)
        .describe(
          "What makes it true. Each is a name (orders.total, shop.orders), a SQL query, which stands for the columns that it uses, or a DataHub URN. Prefer columns to whole tables",
        ),
      supersedes: documentUrn
        .optional()
        .describe("A memory, of any status, that this one corrects. It is never served again"),
      recordedBy: person.optional().describe("Who to escalate to when the dependencies have no owner"),
      ...CHECK_INPUT,
    }),
    output: saved.extend({
      created: z.boolean().describe("False if the same memory was already recorded"),
      rederived: z.boolean().describe("True if it was suspect or expired, and now rests on the catalog as it is"),
      ...CHECK_OUTPUT,
      warnings: z.array(z.string()),
      related: z
        .array(saved.omit({ reason: true }).extend({ title: z.string(), text: z.string() }))
        .describe(
          "Memories on the same columns, as last saved, that this may repeat or contradict. Supersede any that is wrong",
        ),
    }),
  },
  recall: RECALL,
  list: {
    input: filters.extend({
      status: listedStatus.optional(),
      cause: shortDigest.optional().describe("The id of a cause"),
      limit: limit(50, 1000),
      offset,
      reveal,
    }),
    output: z.object({
      total: z.number(),
      counts: z.record(listedStatus, z.number()),
      warning: z.string().nullable(),
      memories: z.array(memoryView),
    }),
  },
  causes: {
    input: filters.extend({ status: statusSchema.exclude(["VALID"]).optional(), limit: limit(50, 1000), offset }),
    output: z.object({
      total: z.number(),
      returned: z.number().describe("Memories, in all the causes, that expired only for columns that are back"),
      causes: z.array(
        z.object({
          id: z.string(),
          revision: z.string(),
          status: statusSchema,
          changes: z.array(z.string()).describe("All that stands against each of its memories"),
          returned: z.boolean().describe("Its memories expired only for dropped columns, which are all back"),
          memories: z.number(),
          examples: z.array(z.string()).describe("The URNs of its first few memories"),
        }),
      ),
    }),
  },
  explain: {
    input: z.strictObject({ urn: documentUrn, reveal }),
    output: memoryView.extend({
      checkedAt: z.string(),
      findings: z.array(
        findingSchema.extend({
          description: z.string(),
          returned: z.boolean().describe("The dropped column is back, with the type that it had"),
        }),
      ),
      notes: z.array(z.string()),
      watching: z.array(z.object({ urn: z.string(), fingerprint: z.string() })),
      history: z.array(historyEntry).describe("Newest first"),
      ...CHECK_OUTPUT,
    }),
  },
  validate: {
    input: z.strictObject({
      urns: z.array(documentUrn).max(1000).optional().describe("Memories to check. With no asset either, all are"),
      asset: asset.optional().describe("Check the memories that depend on this entity, given by URN or name"),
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
  confirm: vouching,
  restore: vouching,
  confirmCause: vouchingByCause,
  restoreCause: vouchingByCause,
  restoreReturned: { input: filters.extend({ by: decision.shape.by }), output: z.object({ restored: z.array(saved) }) },
  amend: AMEND,
  adopt: {
    input: decision.extend({
      withdraw: z.boolean().default(false).describe("On expiry, also unpublish it and replace its text"),
    }),
    output: saved,
  },
  forget: { input: decision.omit({ by: true }), output: z.object({ urn: z.string() }) },
};

export const MEMORY_TRANSFERS = {
  export: { input: filters.extend({ status: statusSchema.optional() }) },
  import: {
    output: z.object({
      imported: z.number(),
      existing: z.number().describe("Memories that were here already, and keep their own verdicts"),
      skipped: z.array(z.object({ line: z.number(), urn: z.string(), reason: z.string() })),
    }),
  },
};

export type Filters = z.output<typeof filters>;
export type ExportFilters = z.output<typeof MEMORY_TRANSFERS.export.input>;
export type Imported = z.output<typeof MEMORY_TRANSFERS.import.output>;

type Operations = typeof MEMORY_OPERATIONS;
export type Input<Name extends keyof Operations> = z.output<Operations[Name]["input"]>;
export type Output<Name extends keyof Operations> = z.output<Operations[Name]["output"]>;
export type MemoryView = z.infer<typeof memoryView>;
export type HistoryEntry = z.infer<typeof historyEntry>;
export type Action = z.infer<typeof action>;
