import { dateOf } from "../../base/dates.ts";
import { plural } from "../../base/text.ts";
import { type CheckContext, type Detection, detection, type FindingDraft } from "../detectors/detector.ts";
import type { Difference } from "../stats/differences.ts";
import { KEYS, RECOMPUTATION } from "../thresholds.ts";
import { type ComparedTable, queryComparing } from "./compared-table.ts";
import { type Mismatches, mismatch } from "./mismatch.ts";

function staleSince(context: CheckContext, compared: ComparedTable, lagDays: number): Detection {
  const { dueDay } = context.table;
  const draft: FindingDraft = {
    failureClass: "stale",
    lagDays,
    description: `is ${plural(lagDays, "day")} behind: it holds what its SQL gave for the data through ${dateOf(dueDay - lagDays)}`,
    evidence: { lag_days: lagDays },
    query: queryComparing(context, compared.recomputation, compared.differences(0)[0]),
  };
  return { ...detection(draft, 2 + lagDays, [dueDay - lagDays + 1, dueDay]), recomputed: true };
}

/** Whether the table's load or update timestamps are older than the ones that its SQL gives now. */
function hasOlderStamps({ table: { survey } }: CheckContext, { column, kind, size }: Difference): boolean {
  const { role, column: stamp } = survey.time ?? {};
  return (role === "load" || role === "update") && column === stamp && kind === "values" && size < 0;
}

/** The days from the first timestamp that it lacks to the last day that is due. It is 0 if none is due yet. */
function lagOfStamps({ table, inputs, lookups }: CheckContext): number {
  const newest = table.days.at(-1)?.day ?? table.dueDay;
  const lacking = [...inputs, ...lookups].flatMap(({ days }) => days.flatMap(({ day }) => (day > newest ? day : [])));
  return Math.max(0, table.dueDay + 1 - Math.min(...lacking));
}

/** How a table with no periods differs from what its SQL gives. */
export function wholeMismatches(context: CheckContext, compared: ComparedTable): Mismatches {
  const materialization = context.catalog.sql?.source.materialization;
  const least = materialization === "view" ? RECOMPUTATION.least : RECOMPUTATION.matters;
  const differences = compared.differences(0).filter(({ size }) => Math.abs(size) >= least);

  // Rows that are updated in place cannot be rebuilt as of an earlier day, so there the stamps show how old the table is.
  const isStampedEarlier = differences.some((difference) => hasOlderStamps(context, difference));
  const lagDays = compared.recomputation.staleDays ?? (isStampedEarlier ? lagOfStamps(context) : 0);
  if (lagDays > 0) return { detections: [staleSince(context, compared, lagDays)], unverified: [] };

  const lacking = (compared.expected(0)?.rows ?? 0) - (compared.actual(0)?.rows ?? 0);
  const areRowsExplained = ({ kind, size }: Difference): boolean =>
    kind === "rows" &&
    // A table that keeps its rows still has those that its input has deleted.
    (size > 0
      ? materialization !== "view" && materialization !== "table" && size < KEYS.copies
      : lacking <= RECOMPUTATION.newMembers.rows && size > -RECOMPUTATION.newMembers.share);
  const detections = differences
    .filter((difference) => !areRowsExplained(difference) && !hasOlderStamps(context, difference))
    .map((difference) => mismatch(context, compared, difference, [], Math.abs(difference.size) / least));
  return { detections, unverified: [] };
}
