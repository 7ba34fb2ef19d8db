import { z } from "zod";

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
