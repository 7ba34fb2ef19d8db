import { isEqual, maxBy, meanBy, sumBy } from "es-toolkit";
import type { ColumnProfile, DayProfile, Statistic } from "../../warehouse/profile.ts";
import type { ColumnReading } from "../../warehouse/sample.ts";
import type { TableSurvey } from "../../warehouse/survey.ts";
import { REWRITE } from "../thresholds.ts";

/** One way in which two profiles of the same rows differ. */
export interface Difference {
  /** Null for the number of rows. */
  column: string | null;
  kind: "rows" | "nulls" | "invalid" | "values";
  /** Positive where the first profile has more. Up to about 1: a share of rows, or of the column's spread. */
  size: number;
}

export interface ComparedColumns extends Pick<TableSurvey, "columns" | "segments"> {
  /** Makes no allowance for what a few missing rows do to the other figures. */
  strict?: boolean;
}

/** Shrinks a difference towards zero by the part that missing rows could explain. */
const beyond = (difference: number, allowance: number): number =>
  Math.sign(difference) * Math.max(0, Math.abs(difference) - allowance) || 0;

/**
 * Compares one column's values. If a share `missing` of the rows is absent, a share can move by that much, and a mean
 * by its square root in standard deviations. Only what exceeds that counts.
 */
function valueDifferences(
  role: string,
  isSegment: boolean,
  a: ColumnProfile,
  b: ColumnProfile,
  missing: number,
): number[] {
  const gap = (name: Statistic): number => (a[name] ?? Number.NaN) - (b[name] ?? Number.NaN);
  const larger = (name: Statistic): number => Math.max(Math.abs(a[name] ?? 0), Math.abs(b[name] ?? 0));
  if (role === "label") {
    const gaps = (a.halves ?? []).map((rows, n) => rows / a.count - (b.halves?.[n] ?? Number.NaN) / b.count);
    // With many labels the changes partly cancel, and the checksum moves as the square root of the changed rows.
    const changed = 2 * b.count * meanBy(gaps, (one) => one ** 2);
    return [isSegment ? 0 : Math.min(1, beyond(changed, 10 * missing)) / 5, ...gaps.map((one) => beyond(one, missing))];
  }
  const mean = beyond(gap("mean"), Math.sqrt(missing) * larger("deviation"));
  if (role === "time") return [mean / Math.max(larger("deviation"), 1)];
  const shareGap = (name: "zeros" | "negatives"): number =>
    beyond((a[name] ?? 0) / a.count - (b[name] ?? 0) / b.count, missing);
  const logAllowance = Math.sqrt(missing) * larger("logDeviation");
  const nonZero = 1 - (b.zeros ?? 0) / b.count;
  return [
    // The minimum divisor keeps floating-point error around zero from counting.
    mean / Math.max(larger("deviation"), larger("mean") / 2, 1e-6),
    shareGap("zeros"),
    shareGap("negatives"),
    ...[gap("logMean"), gap("logDeviation")].map((one) => nonZero * beyond(one, logAllowance)),
  ];
}

function columnDifferences(
  { segments, strict }: ComparedColumns,
  { name: column, role }: ColumnReading,
  a: DayProfile | undefined,
  b: DayProfile | undefined,
): Record<"nulls" | "invalid" | "values", number[]> {
  const [x, y] = [a?.columns?.[column], b?.columns?.[column]];
  if (!a || !b || !x || !y) return { nulls: [], invalid: [], values: [] };
  const rows = Math.abs(a.rows - b.rows) / Math.max(a.rows, b.rows);
  const counted = Math.abs(x.count - y.count) / Math.max(x.count, y.count, 1);
  return {
    nulls: [beyond(y.count / b.rows - x.count / a.rows, rows)],
    invalid: [beyond((x.invalid ?? 0) / a.rows - (y.invalid ?? 0) / b.rows, rows)],
    values: valueDifferences(role, segments.includes(column), x, y, strict ? 0 : Math.max(counted, rows)),
  };
}

/** Of several lists of the same figures, the largest figure that is on the same side of zero in all of them. */
function largestCommon(lists: number[][]): number {
  const common = (lists[0] ?? []).map((_, position) => {
    const sizes = lists.map((list) => list[position] || 0);
    return Math.max(0, Math.min(1, ...sizes)) + Math.min(0, Math.max(-1, ...sizes));
  });
  return maxBy(common, Math.abs) ?? 0;
}

/**
 * How a profile differs from all of some others, largest first, with one entry for each column and kind. A figure that
 * lies between two of theirs does not differ.
 */
export function differencesFrom(
  compared: ComparedColumns,
  actual: DayProfile | undefined,
  others: (DayProfile | undefined)[],
): Difference[] {
  const rows = others.map((other) => [
    ((actual?.rows ?? 0) - (other?.rows ?? 0)) / Math.max(actual?.rows ?? 0, other?.rows ?? 0, 1),
  ]);
  const byColumn = compared.columns.flatMap((reading) => {
    const column = reading.name;
    // Nearly every column of nearly every day is the same to the last digit.
    if (
      others.some(
        (other) => other?.rows === actual?.rows && isEqual(other?.columns?.[column], actual?.columns?.[column]),
      )
    )
      return [];
    const found = others.map((other) => columnDifferences(compared, reading, actual, other));
    return (["nulls", "invalid", "values"] as const).map((kind) => ({
      column,
      kind,
      size: largestCommon(found.map((one) => one[kind])),
    }));
  });
  const all: Difference[] = [{ column: null, kind: "rows", size: largestCommon(rows) }, ...byColumn];
  return all.filter(({ size }) => size !== 0).sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
}

export const totalSize = (differences: Difference[]): number => sumBy(differences, ({ size }) => Math.abs(size));

/** How rows that were read before have since got worse, if they have: lost, duplicated, gone null or rescaled. */
export function damageOf(
  { columns }: ComparedColumns,
  before: DayProfile,
  after: DayProfile | undefined,
): Difference | undefined {
  const rows = ((after?.rows ?? 0) - before.rows) / Math.max(before.rows, after?.rows ?? 0);
  if (!after || rows <= -REWRITE.rows) return { column: null, kind: "rows", size: rows };
  if (((after.repeats ?? 0) - (before.repeats ?? 0)) / after.rows >= REWRITE.rows)
    return { column: null, kind: "rows", size: rows };
  // Many new rows can move any figure.
  if (rows >= REWRITE.rows) return undefined;
  const found = columns.flatMap(({ name: column }): Difference[] => {
    const [old, now] = [before.columns?.[column], after.columns?.[column]];
    if (!old || !now) return [];
    const nulls = old.count / before.rows - now.count / after.rows;
    if (nulls >= REWRITE.nulls) return [{ column, kind: "nulls", size: nulls }];
    const scale = (now.logMean ?? Number.NaN) - (old.logMean ?? Number.NaN);
    return Math.abs(nulls) < REWRITE.nulls && Math.abs(scale) >= Math.log(REWRITE.scale)
      ? [{ column, kind: "values", size: scale }]
      : [];
  });
  return maxBy(found, ({ size }) => Math.abs(size));
}
