import { z } from "zod";
import { isUrn } from "../datahub/urn.ts";
import { statusSchema } from "./rules/finding.ts";

// The fields that several operations on memories share.

export const urn = z
  .string()
  .trim()
  .refine(isUrn, "expected a DataHub URN, such as urn:li:dataset:(urn:li:dataPlatform:postgres,db.public.orders,PROD)");
export const person = urn.refine(
  (text) => /^urn:li:corp(user|Group):/.test(text),
  "expected a URN such as urn:li:corpuser:name",
);
export const documentUrn = urn.refine(
  (text) => text.startsWith("urn:li:document:"),
  "expected a URN that starts with urn:li:document:",
);
export const prose = z
  .string()
  .refine((text) => text.trim() !== "", "must not be empty")
  .refine((text) => !/[\0\p{Cs}]/u.test(text), "must be valid Unicode text, without NUL");
export const question = z.string().max(2000);
export const limit = (fallback: number, most: number) => z.coerce.number().int().min(1).max(most).default(fallback);
export const switched = z.union([z.boolean(), z.stringbool()]).default(false);

export const memoryView = z.object({
  urn: z.string(),
  title: z.string().nullable().describe("Null for an expired memory"),
  text: z.string().nullable().describe("Null for an expired memory"),
  status: statusSchema,
  score: z.number(),
  reason: z.string(),
  waiting: z.string().optional().describe("Present while a rebuilt DataHub lacks the memory. It says why"),
  dependsOn: z.array(z.string()),
  escalateTo: z.array(z.string()),
  origin: z.enum(["recorded", "adopted", "report"]),
  document: z.enum(["published", "unpublished", "deleted"]).describe("What its users have done with the document"),
  recordedBy: z.string(),
  recordedAt: z.string(),
  statusAt: z.string(),
  supersedes: z.string().nullable(),
  supersededBy: z.string().nullable(),
});
