import { z } from "zod";
import { count, flag, interval } from "./values.ts";

const adoptionRule = z
  .strictObject({
    tag: z.string().startsWith("urn:li:tag:").optional().describe("Documents with this tag URN."),
    subtype: z.string().optional().describe("Documents of this subtype, such as Insight."),
    parent: z.string().startsWith("urn:li:document:").optional().describe("Documents directly inside this document."),
    withdraw: flag.default(false).describe("On expiry, also unpublish the document and replace its text."),
  })
  .refine((rule) => rule.tag ?? rule.subtype ?? rule.parent, "give a tag, a subtype or a parent");

const checks = z.strictObject({
  every: interval.prefault("6h").describe("How often a memory's check runs when nothing changes."),
  retry_after: interval
    .prefault("5m")
    .describe(
      "How long a check must keep failing before its memory expires. It is also the shortest gap between two runs.",
    ),
  per_hour: count
    .default(120)
    .describe("The most checks that may run on one warehouse connection in an hour while memories are being recorded."),
});

export const memories = z.strictObject({
  sweep_every: interval.prefault("1h").describe("How often to look for changes whose events were missed."),
  adopt: z.array(adoptionRule).default([]).describe("Documents that match all of a rule's keys become memories."),
  checks: checks.prefault({}),
});

export type CheckSettings = z.output<typeof checks>;
export type AdoptionRule = z.output<typeof adoptionRule>;
