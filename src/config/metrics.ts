import { z } from "zod";
import { interval, number } from "./values.ts";

export const metrics = z.strictObject({
  rules: z
    .array(
      z.strictObject({
        metric: z.string().describe("Name of the metric."),
        model: z.string().optional().describe("Model URN. Without it the rule covers every model."),
        above: number.optional().describe("A value above this is a regression."),
        below: number.optional().describe("A value below this is a regression."),
      }),
    )
    .default([])
    .describe("Thresholds."),
  model_label: z.string().default("model_urn").describe("The label that holds the model's URN in an alert webhook."),
});

export const guards = z.strictObject({
  every: interval.prefault("15m").describe("How often guards run."),
});
