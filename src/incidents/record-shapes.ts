import { z } from "zod";
import { isUrn } from "../datahub/urn.ts";
import { FAILURE_CLASSES } from "../diagnosis/diagnosis.ts";

// What a record from DataHub must hold for the ledger to take it. Every version of Vigil has stored these fields.

const urn = z.string().refine(isUrn);
const texts = z.array(z.string());
const time = z.number().min(0).max(1e14);

export const GUARD_RECORD: z.ZodType = z.object({
  tableUrn: urn,
  createdAt: time,
  removed: z.boolean(),
  watchedFor: texts,
  arrivals: z.object({}),
  baseline: z.object({}).nullable(),
  explained: z.object({ signature: z.string(), culprits: texts }).nullable(),
  incident: z
    .object({
      number: z.int().min(1).max(1e6),
      failureClass: z.enum(FAILURE_CLASSES),
      signature: z.string(),
      summary: z.string(),
      text: z.string(),
      cases: texts,
      subjects: texts,
      openedAt: time,
      resolvedAt: time.nullable(),
    })
    .nullable(),
});

export const INVESTIGATION_RECORD: z.ZodType = z.object({
  id: z.string(),
  subjectUrn: urn,
  trigger: z.object({ kind: z.string(), at: z.iso.datetime() }),
  moments: texts,
  alarms: z.array(z.object({ id: z.string() })).optional(),
  outcome: z.object({
    diagnosedAt: time,
    reportUrn: urn,
    incidents: z.array(z.object({ urn, tableUrn: urn })),
    diagnosis: z.object({
      verdict: z.string(),
      chain: texts,
      evidence: z.array(z.object({ urn: z.string(), findings: z.array(z.object({})) })),
      edges: z.array(z.object({})),
      otherFaults: z.array(z.object({})),
    }),
  }),
});
