import { sortBy, uniqBy } from "es-toolkit";
import { z } from "zod";
import { MAX_FINDINGS } from "./reasons.ts";

export const DIFFERENCE_KINDS = [
  "column-dropped",
  "column-retyped",
  "deleted",
  "schema-missing",
  "key-changed",
  "type-widened",
  "type-changed",
  "description-changed",
  "nullability-changed",
  "redefined",
  "deprecated",
  "sql-changed",
  "input-removed",
  "output-removed",
  "derivation-changed",
] as const;

export const statusSchema = z.enum(["VALID", "SUSPECT", "EXPIRED"]);
export type Status = z.infer<typeof statusSchema>;

export const findingSchema = z.object({
  kind: z.enum([...DIFFERENCE_KINDS, "incident", "withdrawn", "superseded", "check-failed", "date-passed"]),
  status: z.enum(["SUSPECT", "EXPIRED"]),
  lasting: z.boolean().describe("It stands even if the change is undone, until someone restores the memory"),
  relation: z
    .enum(["self", "sibling", "upstream", "term"])
    .describe("How the entity that changed relates to the dependency"),
  dependency: z.string(),
  urn: z.string().describe("The entity that changed"),
  column: z.string().nullable(),
  before: z.string().nullable(),
  after: z.string().nullable(),
  digest: z.string().optional().describe("Of the whole new text, where `after` is only a part of it"),
  actor: z.string().nullable().describe("Who changed it, where DataHub knows"),
  time: z.number().describe("When, in milliseconds since 1970; with no actor, when Vigil noticed"),
  grade: z.string().nullable().describe("Timeline's grade for the change"),
});

/** One reason to doubt or withdraw a memory. */
export type Finding = z.infer<typeof findingSchema>;

/** Findings with the same identity are the same cause seen again, whatever has touched the aspect since. */
export function identityOf({ kind, status, urn, column, before, after, lasting }: Finding): string {
  return JSON.stringify([
    kind,
    status,
    urn,
    column,
    before,
    lasting,
    lasting || kind === "column-dropped" ? null : after,
  ]);
}

/** The distinct findings that matter most, worst first. Of two for one cause, the first given stays. */
export function worstFirst(findings: Finding[]): Finding[] {
  const rank = (finding: Finding): number =>
    finding.lasting ? 0 : finding.status === "EXPIRED" ? 1 : finding.relation === "self" ? 2 : 3;
  const sorted = sortBy(uniqBy(findings, identityOf), [rank, "time", identityOf]);
  // No number of other findings may push these off the list, since the catalog would not give them again.
  return sorted.filter(({ kind }, at) => at < MAX_FINDINGS || kind === "superseded" || kind === "withdrawn");
}

export function statusOf(findings: Finding[]): Status {
  if (findings.length === 0) return "VALID";
  return findings.some(({ status }) => status === "EXPIRED") ? "EXPIRED" : "SUSPECT";
}

/** 1 when valid and 0 when expired. One doubt leaves 0.6, and each further one takes 0.1, down to 0.2. */
export function scoreOf(findings: Finding[]): number {
  return { VALID: 1, EXPIRED: 0, SUSPECT: Math.max(2, 7 - findings.length) / 10 }[statusOf(findings)];
}
