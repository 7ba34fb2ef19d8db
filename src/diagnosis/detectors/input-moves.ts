import { columnNamed } from "../../warehouse/columns.ts";
import type { TableSeries } from "../series.ts";
import { logLikeScale, robustStats, valuesOf, zScore } from "../stats/robust.ts";
import { CHANGE } from "../thresholds.ts";
import type { CheckContext } from "./detector.ts";

// What a table's inputs did while it deviated. With no SQL to run, this is the only way to tell that it merely followed them.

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

/** Those of some input columns that column lineage gives as a column's sources, or failing that, that have its name. */
export function sourcesAmong({ catalog }: CheckContext, column: string, candidates: InputColumn[]): InputColumn[] {
  const declared = catalog.sources.filter((source) => source.column.toLowerCase() === column.toLowerCase());
  return candidates.filter(({ input, column: name }) =>
    declared.length > 0
      ? declared.some((source) => source.input === input.urn && source.inputColumn.toLowerCase() === name.toLowerCase())
      : columnNamed([{ name }], column),
  );
}

/** The input's periods before some days, to compare those days with. */
const periodsBefore = (input: TableSeries, days: number[]): number[] =>
  input.periods.filter((day) => day < (days[0] ?? 0));

/** The furthest that a column's mean was from usual on some days, about as a log ratio. 0 if chance explains it. */
export function meanMove({ input, column }: InputColumn, days: number[]): number {
  const reference = periodsBefore(input, days);
  const mean = (day: number): number => input.figure(column, "mean", day);
  const scale = logLikeScale(valuesOf(mean, reference));
  const usual = robustStats((day) => scale(mean(day)), reference);
  const moves = valuesOf((day) => scale(mean(day)) - usual.center(day), days).filter(
    (move) => zScore(move, usual) >= CHANGE.z,
  );
  return moves.reduce((furthest, move) => (Math.abs(move) > Math.abs(furthest) ? move : furthest), 0);
}

/** The most that a column's share of nulls rose above usual on some days. */
export function nullsMove({ input, column }: InputColumn, days: number[]): number {
  const share = (day: number): number => input.nullShare(column, day);
  const usual = robustStats(share, periodsBefore(input, days));
  return Math.max(0, ...valuesOf((day) => share(day) - usual.center(day), days));
}

/** The largest share of its usual rows that an input lacked on some days. */
export function rowsShortfall(input: TableSeries, days: number[]): number {
  const usual = robustStats((day) => input.rows(day), periodsBefore(input, days));
  return Math.max(0, ...valuesOf((day) => 1 - (input.rows(day) || 0) / usual.center(day), days));
}
