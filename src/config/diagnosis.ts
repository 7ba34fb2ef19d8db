import { z } from "zod";
import { DAY_MS } from "../base/dates.ts";
import { count, duration, flag, list } from "./values.ts";
import { timeZone } from "./warehouses.ts";

const table = z.strictObject({
  match: z
    .string()
    .describe(
      "The tables that this rule covers: a dataset's URN, its name, or the end of its name. * stands for any text.",
    ),
  time_column: z.string().optional().describe("The column that holds each row's date or time."),
  date_order: z
    .enum(["day_first", "month_first"])
    .optional()
    .describe("How to read text dates such as 03/04/2026, where the values do not show it."),
  time_zone: timeZone.optional().describe("Overrides the warehouse's time_zone for this table."),
  cadence: z
    .enum(["hourly", "daily", "weekdays", "weekly", "monthly", "static"])
    .optional()
    .describe("How often the table loads."),
  delay: duration.optional().describe("How long after a period ends its rows are due."),
  key: list.optional().describe("Columns that together identify a row."),
  ignore_columns: list.optional().describe("Columns that are never checked for faults. * stands for any text."),
  holidays: list
    .pipe(z.array(z.iso.date("use dates such as 2026-12-25")))
    .optional()
    .describe("Dates on which the table is not expected to load."),
});

export const diagnosis = z
  .strictObject({
    history: duration
      .refine((ms) => ms >= 14 * DAY_MS && ms <= 730 * DAY_MS, "use 14d to 730d")
      .prefault("70d")
      .describe("How far back a probe reads, to learn what is normal."),
    recent: duration
      .refine((ms) => ms >= DAY_MS, "use 1d or more")
      .prefault("7d")
      .describe("How long a bad load still counts as a fault."),
    name_labels: flag
      .default(true)
      .describe("Whether a finding may name a common label, such as the region whose rows are missing."),
    run_sql: flag.default(true).describe("Whether to run the catalog's SQL and compare it with each table."),
    max_depth: count.default(50).describe("The most lineage hops that a diagnosis follows."),
    max_entities: count.default(5000).describe("The most entities that a diagnosis visits in the lineage."),
    boundaries: list
      .default([])
      .describe(
        "Platforms or datasets that are outside the warehouse, and so are not probed. Write a dataset as in tables[].match.",
      ),
    tables: z
      .array(table)
      .default([])
      .describe("Rules that override what Vigil learns about a table. If two match, the later one wins."),
  })
  .refine(({ history, recent }) => history >= 2 * recent, "make history at least twice as long as recent");

export type DiagnosisSettings = z.output<typeof diagnosis>;
export type TableSettings = Omit<z.output<typeof table>, "match">;
