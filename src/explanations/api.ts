import type { z } from "zod";
import { growing } from "../diagnosis/diagnosis.ts";
import { explanationSchema } from "./explanation.ts";

const explanation = explanationSchema
  .nullable()
  .describe("Prose by a language model, on which no other field depends. Null unless explanations are configured");

/** An operation that answers with a saved diagnosis, with its explanation added to the answer. */
export function withExplanation<Input, Shape extends z.ZodRawShape>(operation: {
  input: Input;
  output: z.ZodObject<Shape>;
}): { input: Input; output: z.ZodObject<Shape & { explanation: typeof explanation }> } {
  return { ...operation, output: growing({ ...operation.output.shape, explanation }) };
}
