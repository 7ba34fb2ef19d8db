import { median } from "../../base/statistics.ts";
import type { ColumnRef } from "../../sql/lineage.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { CheckContext } from "../detectors/detector.ts";
import { inputColumns, nullsMove } from "../detectors/input-moves.ts";
import { findSpike, isFilledLater } from "../detectors/nulls.ts";
import { sqlLineageOf } from "../lineage/impact.ts";
import { type Difference, damageOf } from "../stats/differences.ts";
import { CHANGE, RECOMPUTATION, ROWS } from "../thresholds.ts";
import type { ComparedTable } from "./compared-table.ts";

/** Evidence, in a table that matches its SQL, of a fault in a source whose own statistics look normal. */
export interface SourceClue {
  /**
   * `restated`: its older periods are not what its SQL gives now, so a source's content has changed.
   * `unmatched`: its newer rows no longer find their members in a dimension, so their keys have changed.
   */
  kind: "restated" | "unmatched";
  /** The days that show it, or only the first if the rest are not known. */
  days: number[];
  damage: Difference;
  /** For `unmatched`, the columns of its inputs by which the dimension is joined. */
  keys?: ColumnRef[];
}

/**
 * Finds older periods that would be worse if they were rebuilt now. Gains are ignored, since inputs grow all the time.
 */
function restatements({ table, observation }: CheckContext, compared: ComparedTable): SourceClue[] {
  const { span, columns } = compared.recomputation;
  // After a deploy, older periods are expected to differ.
  if (!span || (observation.deploys ?? []).length > 0) return [];
  const periods = compared.days.filter((day) => compared.actual(day));
  const survey = { ...table.survey, columns: table.survey.columns.filter(({ name }) => columns.includes(name)) };
  const damages = periods.map((day): Difference | undefined => {
    const [stored, now] = [compared.actual(day), compared.expected(day)];
    if (!stored || compared.differences(day).length === 0) return undefined;
    const isMultiplied = (now?.rows ?? 0) >= ROWS.shareGain * stored.rows;
    return isMultiplied ? { column: null, kind: "rows", size: 1 } : damageOf(survey, { ...stored, repeats: 0 }, now);
  });
  const last = damages.findLastIndex(Boolean);
  const [damage, since] = [damages[last], periods[last + 1]];
  if (!damage || since === undefined || since < compared.judgedFrom) return [];
  const throughout = median(damages.slice(0, last + 1).map((one) => Number(one !== undefined))) === 1;
  return throughout && last + 1 >= RECOMPUTATION.restatedPeriods ? [{ kind: "restated", days: [since], damage }] : [];
}

/** Finds looked-up columns that have gone null although their join keys have not. */
function unmatchedKeys(context: CheckContext): SourceClue[] {
  const { catalog, lookups, table } = context;
  const lineage = sqlLineageOf(catalog);
  const optional = lookups.filter(({ urn }) => !lineage?.rowTables.includes(urn)).map(({ urn }) => urn);
  return table.columnsWith("measure", "label", "time").flatMap((column): SourceClue[] => {
    const { sources = [], valueSources = [] } = columnNamed(lineage?.columns ?? [], column) ?? {};
    const isLookedUp = valueSources.length > 0 && valueSources.every((source) => optional.includes(source.table));
    const episode = isLookedUp ? findSpike(context, column) : undefined;
    if (!episode || isFilledLater(context, column, episode)) return [];
    const keys = inputColumns(context, "measure", "label", "time").filter(({ input, column: name }) =>
      sources.some((source) => source.table === input.urn && source.column.toLowerCase() === name.toLowerCase()),
    );
    // A key that has gone null is blamed in the table where that happened.
    if (keys.length === 0 || keys.some((key) => nullsMove(key, episode.onset) >= episode.latest.size * CHANGE.explains))
      return [];
    return [
      {
        kind: "unmatched",
        days: episode.days,
        damage: { column, kind: "nulls", size: 1 },
        keys: keys.map(({ input, column: name }) => ({ table: input.urn, column: name })),
      },
    ];
  });
}

export function sourceClues(context: CheckContext, compared: ComparedTable): SourceClue[] {
  const restated = restatements(context, compared);
  return restated.length > 0 ? restated : unmatchedKeys(context);
}
