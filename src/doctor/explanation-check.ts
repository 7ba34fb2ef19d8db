import type { Config } from "../config/schema.ts";
import { askForExplanation } from "../explanations/ask.ts";
import { CHECK_TIMEOUT_MS, type Check, check } from "./check.ts";

const FIX = "check that the endpoint is up, and explanations.url, explanations.model and explanations.api_key";
const SAMPLE = { subject: "sample_model", verdict: "real_world_anomaly", summary: "The pipeline is sound." };

/** Asks the endpoint about a made-up diagnosis, if one is configured. No verdict needs it, so a failure is only a warning. */
export function checkExplanations({ explanations, proxy }: Config): Promise<Check>[] {
  if (!explanations) return [];
  const timeout = Math.min(explanations.timeout, CHECK_TIMEOUT_MS - 5000);
  return [
    check("Explanations", FIX, async () => {
      const { state, model, reason } = await askForExplanation({ ...explanations, timeout }, proxy, SAMPLE);
      if (state !== "failed") return `${model} answers`;
      return { status: "warn", detail: `diagnoses get no explanation: ${reason}`, fix: FIX };
    }),
  ];
}
