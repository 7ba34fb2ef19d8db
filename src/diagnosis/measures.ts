import { sum } from "es-toolkit";
import type { DayProfile, Statistic } from "../warehouse/profile.ts";
import type { Difference } from "./stats/differences.ts";

// The daily figures that a finding can be charted by.

export interface Measure {
  /** A chart's title. */
  name: string;
  isShare?: boolean;
  /** The column whose values it summarises. Counts and shares of rows give no value away, and have none. */
  reveals?: string;
  /** NaN where the period has no such figure. A period with no rows has no profile. */
  of(profile: DayProfile | undefined): number;
}

export type ValueKind = "zeros" | "negatives" | "positives" | "invalid";

const VALUE_KINDS: Record<ValueKind, string> = {
  zeros: "zeros",
  negatives: "negative values",
  positives: "positive values",
  invalid: "impossible values",
};

const stat = (profile: DayProfile | undefined, column: string, name: Statistic): number =>
  profile?.columns?.[column]?.[name] ?? Number.NaN;

function shareOfRows(name: string, count: (profile: DayProfile) => number): Measure {
  return { name, isShare: true, of: (profile) => (profile ? count(profile) / profile.rows : Number.NaN) };
}

export const ROW_COUNT: Measure = { name: "Rows", of: (profile) => profile?.rows ?? 0 };

export const MEAN_HOUR: Measure = {
  name: "Mean hour of the day",
  of: (profile) => (profile?.hours ? sum(profile.hours.map((rows, hour) => rows * hour)) / profile.rows : Number.NaN),
};

export const nullShareOf = (column: string): Measure =>
  shareOfRows(`Share of nulls in ${column}`, (profile) => profile.rows - stat(profile, column, "count"));

export const repeatShareOf = (kind: "repeats" | "copies"): Measure =>
  shareOfRows("Share of rows that repeat a key", (profile) => profile[kind] ?? 0);

/** `label` is the label's hash, and `segment` is what the finding calls it. */
export const segmentShareOf = (column: string, label: number, segment: string): Measure =>
  shareOfRows(`Share of rows with ${segment}`, ({ labels }) =>
    labels?.[column] ? (labels[column][label] ?? 0) : Number.NaN,
  );

export function valueShareOf(column: string, kind: ValueKind): Measure {
  const of = (profile: DayProfile | undefined): number => {
    const rows = (name: Statistic): number => stat(profile, column, name);
    return (kind === "positives" ? rows("count") - rows("zeros") - rows("negatives") : rows(kind)) / rows("count");
  };
  return { name: `Share of ${VALUE_KINDS[kind]} in ${column}`, isShare: true, of };
}

export function summaryMeasureOf(column: string, summary: "mean" | "total" | "deviation"): Measure {
  const name = { mean: "Mean", total: "Total", deviation: "Standard deviation" }[summary];
  const of = (profile: DayProfile | undefined): number =>
    summary === "total"
      ? stat(profile, column, "mean") * stat(profile, column, "count")
      : stat(profile, column, summary);
  return { name: `${name} of ${column}`, reveals: column, of };
}

/** The figure in which a table differs from a query's result. Labels that differ have none. */
export function measureOfDifference({ column, kind }: Difference, isNumeric: boolean): Measure | undefined {
  if (column === null) return ROW_COUNT;
  if (kind === "nulls") return nullShareOf(column);
  if (kind === "invalid") return valueShareOf(column, "invalid");
  return isNumeric ? summaryMeasureOf(column, "mean") : undefined;
}
