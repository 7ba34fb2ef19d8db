import { z } from "zod";
import { asset, limit, memoryView, question } from "../fields.ts";

export const RECALL = {
  input: z.strictObject({
    q: question.optional().describe("A question or some words. Not every word need match"),
    asset: asset.optional(),
    limit: limit(10, 100),
  }),
  output: z.object({
    verified: z.boolean().describe("False if DataHub could not be asked, so that a memory here may have expired"),
    warning: z.string().nullable(),
    memories: z.array(
      memoryView.pick({ urn: true, score: true, dependsOn: true, escalateTo: true, recordedAt: true }).extend({
        title: z.string(),
        text: z.string(),
        status: z.enum(["VALID", "SUSPECT"]),
        warning: z.string().nullable(),
      }),
    ),
    withheld: z.array(
      memoryView.pick({ urn: true, reason: true, escalateTo: true }).extend({ rederiveFrom: z.array(z.string()) }),
    ),
  }),
};
