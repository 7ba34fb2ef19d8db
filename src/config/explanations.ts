import { z } from "zod";
import { embeddings } from "./embeddings.ts";
import { httpUrlWithoutLogin, interval } from "./values.ts";

export const MAX_EXPLANATION_TIMEOUT_MS = 300_000;

export const explanations = z.strictObject({
  url: httpUrlWithoutLogin("remove the password from the address and set explanations.api_key").describe(
    "The base address of an OpenAI-compatible endpoint, such as `http://localhost:11434/v1`. Vigil sends it each diagnosis's evidence, to be explained in prose.",
  ),
  model: z.string().min(1).describe("The endpoint's chat model."),
  api_key: embeddings.shape.api_key,
  timeout: interval
    .refine((ms) => ms <= MAX_EXPLANATION_TIMEOUT_MS, "use 5m or less")
    .prefault("1m")
    .describe("How long the model may take over one explanation. No verdict waits for it."),
});

export type ExplanationSettings = z.output<typeof explanations>;
