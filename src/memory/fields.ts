import { z } from "zod";
import { isName, MAX_NAME_LENGTH } from "../datahub/reference.ts";
import { isUrn } from "../datahub/urn.ts";
import { statusSchema } from "./rules/finding.ts";

// The fields that several operations on memories share.

export const MAX_DEPENDENCIES = 200;
const MAX_QUERY_LENGTH = 32_000;

const URN_EXPECTED =
  "expected a DataHub URN, such as urn:li:dataset:(urn:li:dataPlatform:postgres,db.public.orders,PROD)";

export const urn = z.string().trim().refine(isUrn, URN_EXPECTED);
export const person = z
  .string()
  .trim()
  .overwrite((text) => (/^urn:/i.test(text) ? text : `urn:li:corpuser:${text}`))
  .refine(
    (text) => isUrn(text) && /^urn:li:corp(user|Group):/.test(text),
    "expected a user's name, or a URN such as urn:li:corpGroup:name",
  );
export const documentUrn = z
  .string()
  .trim()
  .refine(
    (text) => isUrn(text) && text.startsWith("urn:li:document:"),
    "expected a URN that starts with urn:li:document:, as recall and list give them",
  );
export const prose = z
  .string()
  .refine((text) => text.trim() !== "", "must not be empty")
  .refine((text) => !/[\0\p{Cs}]/u.test(text), "must be valid Unicode text, without NUL");

/** Whether a dependency is given as SQL, and not as a name. */
export function isQuery(text: string): boolean {
  return /^(?:```|--|\/\*|[(\s]*(?:select[\s*("`]|(?:with|insert|create|update|delete|merge)\s.*\b(?:select|set|from)\b))/is.test(
    text,
  );
}

/** Text that starts like a URN and is not one is a mistake, not a name. */
const reference = prose
  .trim()
  .refine((text) => !/^urn:/i.test(text) || isUrn(text), { error: URN_EXPECTED, abort: true });
export const urnOrName = reference.refine(
  (text) => isUrn(text) || isName(text),
  `expected a URN, or a name of at most ${MAX_NAME_LENGTH} characters on one line`,
);
export const dependency = reference
  .max(MAX_QUERY_LENGTH)
  .refine(
    (text) => isUrn(text) || isQuery(text) || isName(text),
    "expected a URN, a name such as orders.total, or a SQL query",
  );
export const asset = urnOrName.describe(
  "A table, column or other entity, by URN or by a name such as orders or orders.total",
);
/** A revision, or a cause's id. */
export const shortDigest = z
  .string()
  .trim()
  .regex(/^[\da-f]{12}$/, "expected 12 hexadecimal digits, as Vigil listed them");
export const question = z.string().max(2000);
export const limit = (fallback: number, most: number) => z.coerce.number().int().min(1).max(most).default(fallback);
export const switched = z.union([z.boolean(), z.stringbool()]).default(false);

/** How lists count memories. One that has not expired, but whose document was unpublished or deleted, is counted apart. */
export const listedStatus = z.enum([...statusSchema.options, "UNPUBLISHED"]);
export type ListedStatus = z.infer<typeof listedStatus>;

export const memoryView = z.object({
  urn: z.string(),
  title: z.string().nullable().describe("Null for an expired memory"),
  text: z.string().nullable().describe("Null for an expired memory"),
  status: statusSchema,
  score: z.number(),
  reason: z.string(),
  waiting: z.string().optional().describe("Present while a rebuilt DataHub lacks the memory. It says why"),
  revision: z.string().describe("Names its claim and what stands against it, for confirming or restoring it"),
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
