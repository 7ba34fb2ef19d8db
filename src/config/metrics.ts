import { z } from "zod";
import { count, flag, interval, number } from "./values.ts";

const rule = z
  .strictObject({
    metric: z.string().describe("Name of the metric. Letter case is ignored."),
    model: z
      .string()
      .trim()
      .min(1)
      .optional()
      .describe("A name or a URN. A group's rule also covers its versions. Without it the rule covers every model."),
    above: number.optional().describe("A value above this is a regression."),
    below: number.optional().describe("A value below this is a regression."),
    direction: z
      .enum(["up", "down", "both", "none"])
      .optional()
      .describe(
        "Use this instead of a threshold: the direction in which a move away from the metric's baseline is a regression.",
      ),
  })
  .refine(
    ({ above, below, direction }) => ((above ?? below) === undefined) !== (direction === undefined),
    "give either a threshold (above, below or both) or a direction",
  )
  .refine(
    ({ above, below }) => above === undefined || below === undefined || below < above,
    "make below less than above, or every value is a regression",
  );

export const metrics = z.strictObject({
  rules: z
    .array(rule)
    .default([])
    .describe(
      "What counts as a regression. A rule that names the model wins over one that does not. Otherwise the later one wins.",
    ),
  baselines: flag.default(true).describe("Whether to compare a metric that has no rule with its own history."),
  recover_after: count.max(100).default(3).describe("How many good points in a row end a regression."),
  model_label: z
    .string()
    .default("model_urn")
    .describe("The label that holds the model's name or URN in an alert webhook."),
});

export const guards = z.strictObject({
  every: interval
    .prefault("15m")
    .describe(
      "The shortest gap between two runs of a guard. A failing guard starts at this gap, and waits longer as the failure lasts.",
    ),
  max_gap: interval.prefault("1d").describe("The longest gap between two runs of a guard, even if no load falls due."),
});

export type GuardSettings = z.output<typeof guards>;
export type MetricSettings = z.output<typeof metrics>;
