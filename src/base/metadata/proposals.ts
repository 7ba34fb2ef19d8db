import { z } from "zod";
import { InputError } from "../errors.ts";

// Parses the proposals that ingestion sends. The sandbox and `vigil impact` share it. Vigil's own writes are in
// datahub/proposals.ts.

export interface Proposal {
  urn: string;
  aspectName: string;
  changeType: string;
  /** The aspect, or the patch. */
  value: unknown;
  headers?: Record<string, string>;
  systemMetadata?: z.infer<typeof systemMetadata>;
}

/** The aspect that a record's full name stands for. */
type AspectNameOf = (record: string) => string;

// What may accompany an aspect in a proposal, whichever way the proposal arrives.

export const headers = z.record(z.string(), z.string()).optional();

export const systemMetadata = z
  .object({
    lastObserved: z.number().int().optional(),
    runId: z.string().optional(),
    pipelineName: z.string().optional(),
    properties: z.record(z.string(), z.string()).optional(),
  })
  .optional();

/** The older form of a write: several aspects of one entity, each under its record's full name. */
export const snapshot = z.record(
  z.string(),
  z.object({ urn: z.string(), aspects: z.array(z.record(z.string(), z.unknown())) }),
);

export function snapshotProposals(
  sent: z.infer<typeof snapshot>,
  aspectNameOf: AspectNameOf,
  metadata?: Proposal["systemMetadata"],
): Proposal[] {
  return Object.values(sent).flatMap(({ urn, aspects }) =>
    aspects.flatMap(Object.entries).map(([record, value]) => {
      return { urn, aspectName: aspectNameOf(record), changeType: "UPSERT", value, systemMetadata: metadata };
    }),
  );
}

const proposalEntry = z.object({
  entityUrn: z.string(),
  aspectName: z.string(),
  changeType: z.string().default("UPSERT"),
  aspect: z.union([z.object({ value: z.string() }), z.object({ json: z.unknown() })]),
  headers,
  systemMetadata,
});
const snapshotEntry = z.object({ proposedSnapshot: snapshot, systemMetadata });

/** Avro writes a null for an absent field, and puts `pegasus2avro` in the names of union members. */
function toPegasus(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toPegasus);
  if (typeof value !== "object" || value === null) return value;
  const copy: Record<string, unknown> = {};
  for (const [key, field] of Object.entries(value)) {
    if (field !== null && field !== undefined) copy[key.replace(".pegasus2avro.", ".")] = toPegasus(field);
  }
  return copy;
}

/** The proposals in one entry of a file written by DataHub's file sink. */
export function proposalsInEntry(entry: unknown, aspectNameOf: AspectNameOf): Proposal[] {
  const isSnapshot = typeof entry === "object" && entry !== null && "proposedSnapshot" in entry;
  const { data, error } = (isSnapshot ? snapshotEntry : proposalEntry).safeParse(toPegasus(entry));
  if (error) throw new InputError(`not a proposal (${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message})`);
  if ("entityUrn" in data) {
    const { entityUrn: urn, aspectName, changeType, aspect } = data;
    const value: unknown = "value" in aspect ? JSON.parse(aspect.value) : aspect.json;
    return [{ urn, aspectName, changeType, value, headers: data.headers, systemMetadata: data.systemMetadata }];
  }
  return snapshotProposals(data.proposedSnapshot, aspectNameOf, data.systemMetadata);
}
