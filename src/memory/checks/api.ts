import { z } from "zod";
import { DAY_MS } from "../../base/dates.ts";
import { duration } from "../../config/values.ts";
import { millisOf } from "../../events/input.ts";
import { documentUrn, person, prose } from "../fields.ts";
import { statusSchema } from "../rules/finding.ts";

// What the CLI, HTTP and MCP take and give about expiry dates and checks.

const MAX_SQL_CHARACTERS = 10_000;
const MAX_LIFETIME_MS = 100 * 365 * DAY_MS;

/** A time or a duration from `now`, in milliseconds since 1970. NaN if it is neither. */
export function expiryOf(text: string, now: number): number {
  const lifetime = duration.safeParse(text).data;
  return lifetime === undefined ? millisOf(text) : now + Math.round(lifetime);
}

const expiresAt = z
  .string()
  .trim()
  .max(40)
  .refine((text) => expiryOf(text, 0) >= 0, {
    error: "use a duration such as 30d, a date such as 2030-03-31, or an ISO 8601 time",
    abort: true,
  })
  .refine((text) => expiryOf(text, Date.now()) <= Date.now() + MAX_LIFETIME_MS, "must be within 100 years")
  .describe(
    "When to withdraw it, for a fact that ages. A duration from now (30d, 12h), a date (2030-03-31, which means 00:00 UTC) or an ISO 8601 time",
  );

const check = z
  .strictObject({
    sql: prose
      .max(MAX_SQL_CHARACTERS)
      .describe(
        "One SELECT, in the warehouse's dialect, that returns one row with one number or boolean. It may read only the tables that the memory depends on. For a figure, compute it: SELECT COUNT(*) FROM drivers WHERE active. For a rule such as one row per order, count what breaks it and expect 0: SELECT COUNT(*) - COUNT(DISTINCT order_id) FROM orders",
      ),
    expect: z
      .union(
        [z.number().min(Number.MIN_SAFE_INTEGER).max(Number.MAX_SAFE_INTEGER), z.boolean()],
        "use a number without quotes or separators, or true or false. To test text or a date, compare it in the query and expect true",
      )
      .describe("What the query returns while the memory is true, such as 4200, 0 or true"),
    tolerance: z
      .number()
      .min(0)
      .max(Number.MAX_SAFE_INTEGER)
      .optional()
      .describe("How far the answer may be from expect, in its own unit: 100 lets 4200 be 4100 to 4300"),
    tolerancePercent: z
      .number()
      .min(0)
      .max(1000)
      .optional()
      .describe(
        "The same as a percentage of expect: 5 lets 4200 be 3990 to 4410. Give one of the two for a figure that drifts or is rounded. With neither, the answer must be exact",
      ),
  })
  .refine(({ expect, tolerance, tolerancePercent }) => typeof expect === "number" || !(tolerance || tolerancePercent), {
    error: "true and false take no tolerance",
    path: ["expect"],
  })
  .refine(({ expect, tolerance, tolerancePercent }) => expect !== 0 || tolerance || !tolerancePercent, {
    error: "a percentage of 0 is 0, so give tolerance instead",
    path: ["tolerancePercent"],
  })
  .describe(
    "A query that proves the memory. Vigil runs it now, and records nothing if it gives another answer. It runs it again from time to time, and withdraws the memory while it fails. Only pass or fail comes back",
  );

/** The fields that recording takes. */
export const CHECK_INPUT = { expiresAt: expiresAt.optional(), check: check.optional() };

const lastRun = z.object({
  outcome: z.enum(["pass", "fail", "unknown"]).describe("Unknown if the query gave an error or timed out"),
  at: z.string(),
  why: z.string().nullable().describe("Why the outcome is unknown"),
});

const checkView = z.object({
  definition: z
    .object({
      sql: z.string(),
      expect: z.union([z.number(), z.boolean()]),
      tolerance: z.number(),
      tolerancePercent: z.number(),
    })
    .nullable()
    .describe("Null for an expired memory, because it gives the claim away"),
  tables: z.array(z.string()),
  failingSince: z.string().nullable().describe("Set while the check keeps the memory expired"),
  lastRun: lastRun.nullable(),
  nextRunAt: z.string().nullable().describe("Null while something else keeps the memory withdrawn for good"),
});

/** The fields that recording and explaining give. */
export const CHECK_OUTPUT = { expiresAt: z.string().nullable(), check: checkView.nullable() };

export const AMEND = {
  input: z
    .strictObject({
      urn: documentUrn,
      expiresAt: expiresAt.nullable().optional().describe("A new expiry date, or null to remove it"),
      check: check.nullable().optional().describe("A new check, or null to remove it"),
      by: person.optional().describe("Who decided"),
    })
    .refine((given) => given.expiresAt !== undefined || given.check !== undefined, "give an expiry date or a check"),
  output: z.object({
    urn: z.string(),
    status: statusSchema,
    reason: z.string(),
    dependsOn: z.array(z.string()),
    ...CHECK_OUTPUT,
  }),
};

export type CheckInput = z.output<typeof check>;
export type CheckOutput = z.output<z.ZodObject<typeof CHECK_OUTPUT>>;
/** What is left out stays as it is, and null removes it. */
export type Amendment = Pick<z.output<typeof AMEND.input>, "expiresAt" | "check">;
