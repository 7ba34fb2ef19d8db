import { z } from "zod";

export const explanationSchema = z.object({
  modelWritten: z.literal(true),
  model: z.string().describe("The language model that was asked"),
  state: z
    .enum(["pending", "written", "dropped", "failed"])
    .describe("Dropped if the model's answer did not pass Vigil's checks, and failed if it gave none"),
  text: z.string().nullable().describe("Plain text, once it is written. It may be wrong"),
  reason: z.string().nullable().describe("Why it was dropped, or failed"),
});

export type Explanation = z.infer<typeof explanationSchema>;

export function written(model: string, text: string): Explanation {
  return { modelWritten: true, model, state: "written", text, reason: null };
}

export function unwritten(model: string, state: "pending" | "dropped" | "failed", reason: string | null): Explanation {
  return { modelWritten: true, model, state, text: null, reason };
}
