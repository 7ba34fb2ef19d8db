import { median } from "../../base/statistics.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { TableSeries } from "../series.ts";
import { type DailySeries, logLikeScale, robustStats, valuesOf, zScore } from "../stats/robust.ts";
import { CHANGE } from "../thresholds.ts";
import type { CheckContext } from "./detector.ts";

// Measures how a table's inputs moved during an episode. Without SQL, only this shows that a table just followed them.

export interface InputColumn {
  input: TableSeries;
  column: string;
}

export function inputColumns(
  { inputs }: CheckContext,
  ...roles: Parameters<TableSeries["columnsWith"]>
): InputColumn[] {
  return inputs.flatMap((input) => input.columnsWith(...roles).map((column) => ({ input, column })));
}

/** The candidates that column lineage gives as a column's sources. With no lineage, those that have its name. */
export function sourcesAmong({ catalog }: CheckContext, column: string, candidates: InputColumn[]): InputColumn[] {
  const declared = catalog.sources.filter((source) => source.column.toLowerCase() === column.toLowerCase());
  return candidates.filter(({ input, column: name }) =>
    declared.length > 0
      ? declared.some((source) => source.input === input.urn && source.inputColumn.toLowerCase() === name.toLowerCase())
      : columnNamed([{ name }], column),
  );
}

/**
 * Whether an episode is only the newest period of a column that comes from a dimension. A dimension holds today's
 * state, so a value such as "days since the last visit" is the same in all of the newest rows.
 */
export function isNewestOfLookup(context: CheckContext, column: string, days: number[]): boolean {
  const candidates = context.lookups.flatMap((input) =>
    input.columnsWith("measure", "label", "time").map((name) => ({ input, column: name })),
  );
  return days[0] === context.timeline.periods.at(-1) && sourcesAmong(context, column, candidates).length > 0;
}

/** The input's periods before some days, to compare those days with. */
const periodsBefore = (input: TableSeries, days: number[]): number[] =>
  input.periods.filter((day) => day < (days[0] ?? 0));

/** How far a column's mean was from usual on each day, roughly as a log ratio. A move below `leastZ` counts as 0. */
export function meanMoves({ input, column }: InputColumn, days: number[], leastZ = CHANGE.z): number[] {
  const reference = periodsBefore(input, days);
  const mean = (day: number): number => input.stat(column, "mean", day);
  const scale = logLikeScale(valuesOf(mean, reference));
  const usual = robustStats((day) => scale(mean(day)), reference);
  const moves = valuesOf((day) => Math.abs(scale(mean(day)) - usual.center(day)), days);
  return moves.map((move) => (zScore(move, usual) >= leastZ ? move : 0));
}

/** How far a figure of an input typically was above usual on some days. */
function moveOf(input: TableSeries, series: DailySeries, days: number[]): number {
  const usual = robustStats(series, periodsBefore(input, days));
  return median(valuesOf((day) => series(day) - usual.center(day), days));
}

export const nullsMove = ({ input, column }: InputColumn, days: number[]): number =>
  moveOf(input, (day) => input.nullShare(column, day), days);

/** Returns `carried` if one of the column's sources made a large enough part of the same move, and otherwise `own`. */
export function attributionOf(
  context: CheckContext,
  column: string,
  days: number[],
  move: number,
  figureOf: (table: TableSeries, column: string) => DailySeries,
): "own" | "carried" {
  const sources = sourcesAmong(context, column, inputColumns(context, "measure", "time"));
  return sources.some(
    (source) => moveOf(source.input, figureOf(source.input, source.column), days) / move >= CHANGE.explains,
  )
    ? "carried"
    : "own";
}

/** An input's rows on each of some days, as a share of its usual rows. */
export function volumeRatios(input: TableSeries, days: number[]): number[] {
  const usual = robustStats((day) => input.rows(day), periodsBefore(input, days));
  return valuesOf((day) => (input.rows(day) || 0) / usual.center(day), days);
}

/** The share of its usual rows that an input typically lacked on some days. */
export const rowsShortfall = (input: TableSeries, days: number[]): number => 1 - median(volumeRatios(input, days));
