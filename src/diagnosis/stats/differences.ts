import { maxBy, sumBy } from "es-toolkit";
import type { ColumnProfile, DayProfile } from "../../warehouse/profile.ts";
import type { Survey } from "../../warehouse/survey.ts";
import { REWRITE } from "../thresholds.ts";

/** One way in which two profiles of the same rows differ. */
export interface Difference {
  /** Null for the number of rows. */
  column: string | null;
  kind: "rows" | "nulls" | "invalid" | "values";
  /** Positive where the first profile has more. Up to about 1: a share of rows, or of the column's spread. */
  size: number;
}

export type Compared = Pick<Survey, "columns" | "segments">;

/** What is left of a difference once the part that missing rows could account for is taken off. */
const beyond = (difference: number, allowance: number): number =>
  Math.sign(difference) * Math.max(0, Math.abs(difference) - allowance) || 0;

/** If a share `missing` of the rows is left out, a share moves by at most that, and a mean by at most its root in deviations. */
function valueDifferences(
  role: string,
  isSegment: boolean,
  a: ColumnProfile,
  b: ColumnProfile,
  missing: number,
): number[] {
  const gap = (name: keyof ColumnProfile): number => (a[name] ?? Number.NaN) - (b[name] ?? Number.NaN);
  const larger = (name: keyof ColumnProfile): number => Math.max(Math.abs(a[name] ?? 0), Math.abs(b[name] ?? 0));
  if (role === "label") {
    // A hash is uniform, so giving a share of the rows another label moves its mean by a third of that share.
    const sizes = [gap("mean"), gap("deviation")].map((one) => 3 * beyond(one, missing));
    // Among many labels the moves cancel out, and what is left grows as the root of the rows that changed.
    const changed = (b.count * (6 * gap("mean") ** 2 + 30 * gap("deviation") ** 2)) / 2;
    return [...sizes, isSegment ? 0 : Math.min(1, beyond(changed, 10 * missing) / 5)];
  }
  const mean = beyond(gap("mean"), Math.sqrt(missing) * larger("deviation"));
  if (role === "time") return [mean / Math.max(larger("deviation"), 1)];
  const shareGap = (name: "zeros" | "negatives"): number =>
    beyond((a[name] ?? 0) / a.count - (b[name] ?? 0) / b.count, missing);
  const logAllowance = Math.sqrt(missing) * larger("logDeviation");
  const nonZero = 1 - (b.zeros ?? 0) / b.count;
  return [
    // The floor keeps what floating-point addition leaves of zero from counting.
    mean / Math.max(larger("deviation"), larger("mean") / 2, 1e-6),
    shareGap("zeros"),
    shareGap("negatives"),
    ...[gap("logMean"), gap("logDeviation")].map((one) => nonZero * beyond(one, logAllowance)),
  ];
}

/** Always the same list for the same columns, so that two lists can be combined by position. */
function differenceList(
  { columns, segments }: Compared,
  a: DayProfile | undefined,
  b: DayProfile | undefined,
): Difference[] {
  const [rowsA, rowsB] = [a?.rows ?? 0, b?.rows ?? 0];
  const rows = (rowsA - rowsB) / Math.max(rowsA, rowsB, 1);
  const none: ColumnProfile = { count: 0, mean: null, deviation: null };
  const byColumn = columns.flatMap(({ name: column, role }): Difference[] => {
    const [x, y] = [a?.columns?.[column] ?? none, b?.columns?.[column] ?? none];
    const counted = Math.abs(x.count - y.count) / Math.max(x.count, y.count, 1);
    const values = valueDifferences(role, segments.includes(column), x, y, Math.max(counted, Math.abs(rows)));
    return [
      { column, kind: "nulls", size: beyond(y.count / rowsB - x.count / rowsA, Math.abs(rows)) },
      { column, kind: "invalid", size: beyond((x.invalid ?? 0) / rowsA - (y.invalid ?? 0) / rowsB, Math.abs(rows)) },
      ...values.map((size): Difference => ({ column, kind: "values", size: Math.max(-1, Math.min(1, size || 0)) })),
    ];
  });
  return [{ column: null, kind: "rows", size: rows }, ...byColumn];
}

/**
 * How a profile differs from all of some others, largest first, with one entry for each column and kind. A figure that
 * lies between two of theirs does not differ.
 */
export function differencesFrom(
  compared: Compared,
  actual: DayProfile | undefined,
  others: (DayProfile | undefined)[],
): Difference[] {
  const [first = [], ...rest] = others.map((other) => differenceList(compared, actual, other));
  const largest = new Map<string, Difference>();
  for (const [position, difference] of first.entries()) {
    const sizes = [difference.size, ...rest.map((list) => list[position]?.size ?? 0)];
    const size = Math.max(0, Math.min(...sizes)) + Math.min(0, Math.max(...sizes));
    const key = `${difference.kind} ${difference.column}`;
    if (Math.abs(size) > Math.abs(largest.get(key)?.size ?? 0)) largest.set(key, { ...difference, size });
  }
  return [...largest.values()].sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
}

export const totalSize = (differences: Difference[]): number => sumBy(differences, ({ size }) => Math.abs(size));

/** The way, if any, in which rows that were read before have since got worse as only a pipeline makes them. */
export function damageOf(
  { columns }: Compared,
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
