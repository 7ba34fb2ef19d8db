import { z } from "zod";
import type { Proposal } from "../gms/ingest.ts";
import type { SystemMetadata } from "../gms/store.ts";
import { aspectNameOf } from "../model/registry.ts";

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

export function snapshotProposals(sent: z.infer<typeof snapshot>, metadata?: SystemMetadata): Proposal[] {
  return Object.values(sent).flatMap(({ urn, aspects }) =>
    aspects.flatMap(Object.entries).map(([record, value]) => {
      return { urn, aspectName: aspectNameOf(record), changeType: "UPSERT", value, systemMetadata: metadata };
    }),
  );
}
