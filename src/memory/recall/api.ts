import { z } from "zod";
import { asset, limit, memoryView, question } from "../fields.ts";

const relevance = z.number().nullable().describe("How well it matches the question, from 0 to 1. Null without one");

export const RECALL = {
  input: z.strictObject({
    q: question.optional().describe("A question or some words. It is matched by meaning and by words"),
    asset: asset.optional(),
    limit: limit(10, 100),
  }),
  output: z.object({
    verified: z.boolean().describe("False if DataHub could not be asked, so that a memory here may have expired"),
    warning: z.string().nullable(),
    byMeaning: z.boolean().describe("False if only words were matched, so that other words may find more"),
    memories: z.array(
      memoryView.pick({ urn: true, score: true, dependsOn: true, escalateTo: true, recordedAt: true }).extend({
        relevance,
        title: z.string(),
        text: z.string(),
        status: z.enum(["VALID", "SUSPECT"]),
        warning: z.string().nullable(),
      }),
    ),
    withheld: z.array(
      memoryView
        .pick({ urn: true, reason: true, escalateTo: true })
        .extend({ rederiveFrom: z.array(z.string()), relevance }),
    ),
  }),
};
