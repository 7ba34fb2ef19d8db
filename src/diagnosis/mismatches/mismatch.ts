import { type CheckContext, type Detection, detection, type FindingDraft, whenOf } from "../detectors/detector.ts";
import { measureOfDifference } from "../measures.ts";
import type { Difference } from "../stats/differences.ts";
import { type ComparedTable, figuresOf, queryComparing } from "./compared-table.ts";

export interface Mismatches {
  detections: Detection[];
  /** Columns in which the table always differs from its SQL, so that the comparison says nothing of them. */
  unverified: string[];
}

function wordingOf({ column, kind, size }: Difference): Pick<FindingDraft, "failureClass" | "column" | "description"> {
  if (kind === "rows")
    return {
      failureClass: size > 0 ? "duplication" : "volume_loss",
      description: `has ${size > 0 ? "more" : "fewer"} rows than its SQL gives`,
    };
  if (kind === "nulls" && size > 0)
    return { failureClass: "null_spike", column, description: `has more nulls in ${column} than its SQL gives` };
  if (kind === "invalid" && size > 0)
    return {
      failureClass: "invalid_values",
      column,
      description: `has impossible values in ${column} that its SQL does not give`,
    };
  return {
    failureClass: "distribution_shift",
    column,
    description: `has values in ${column} that differ from what its SQL gives`,
  };
}

/** The detection of one difference between a table and its SQL, on some days or throughout. */
export function mismatch(
  context: CheckContext,
  compared: ComparedTable,
  difference: Difference,
  days: number[],
  strength: number,
): Detection {
  const { recomputation } = compared;
  const day = days.at(-1) ?? compared.days.at(-1) ?? 0;
  const { description, ...classified } = wordingOf(difference);
  const isMeasure = context.table.columnsWith("measure").includes(difference.column ?? "");
  const draft: FindingDraft = {
    ...classified,
    description: days.length > 0 ? `${description} ${whenOf(days, compared.days.at(-1))}` : description,
    evidence: {},
    recomputed: figuresOf(difference, { in_table: compared.actual(day), by_sql: compared.expected(day) }, isMeasure),
    query: queryComparing(context, recomputation, difference),
    measure: measureOfDifference(difference, isMeasure),
    reference: { name: "By its SQL", days: recomputation.expected[0] ?? [] },
  };
  const inKeptRows = context.catalog.sql?.source.materialization === "incremental" && day !== compared.days.at(-1);
  return { ...detection(draft, strength, days), recomputed: true, inKeptRows };
}
