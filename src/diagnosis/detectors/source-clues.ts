import { sqlLineageOf } from "../lineage/impact.ts";
import { type Difference, damageOf } from "../stats/differences.ts";
import { median } from "../stats/robust.ts";
import { ROWS } from "../thresholds.ts";
import type { ComparedTable } from "./compared.ts";
import type { CheckContext } from "./detector.ts";
import { nullSpikes } from "./nulls.ts";

/** Something in a faithful table that shows a fault in a source, which that source's own figures do not show. */
export interface SourceClue {
  /**
   * `restated`: its older periods are not what its SQL gives now, so a source's content has changed.
   * `unmatched`: its newer rows no longer find their members in a dimension, so their keys have changed.
   */
  kind: "restated" | "unmatched";
  /** The first day that shows it, and the last if that is known. */
  days: number[];
  damage: Difference;
}

/** Only restatements that leave the data worse, as a pipeline does, are of interest. Inputs gain rows and values all the time. */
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
  return throughout && last >= 2 ? [{ kind: "restated", days: [since], damage }] : [];
}

function unmatchedKeys(context: CheckContext): SourceClue[] {
  const { catalog, lookups, table } = context;
  const lineage = sqlLineageOf(catalog);
  const optional = lookups.filter(({ urn }) => !lineage?.rowTables.includes(urn)).map(({ urn }) => urn);
  const isLookedUp = (column: string): boolean =>
    lineage?.columns.some(
      ({ name, valueSources }) =>
        name.toLowerCase() === column.toLowerCase() &&
        valueSources.length > 0 &&
        valueSources.every((source) => optional.includes(source.table)),
    ) ?? false;
  const columns = table.columnsWith("measure", "label", "time").filter(isLookedUp);
  return nullSpikes(context, columns).flatMap(({ standing, days, finding: { column } }) =>
    standing === "own" && days
      ? [{ kind: "unmatched", days: [days.since, days.through], damage: { column, kind: "nulls", size: 1 } }]
      : [],
  );
}

export function sourceClues(context: CheckContext, compared: ComparedTable): SourceClue[] {
  const restated = restatements(context, compared);
  return restated.length > 0 ? restated : unmatchedKeys(context);
}
