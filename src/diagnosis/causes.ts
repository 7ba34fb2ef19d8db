import { columnNamed } from "../warehouse/columns.ts";
import type { Detection } from "./detectors/detector.ts";
import { type Impact, sqlLineageOf, touches } from "./lineage/impact.ts";
import { reach } from "./lineage/reach.ts";
import type { Table } from "./lineage/tables.ts";
import { CAUSES } from "./thresholds.ts";

// Decides whether a fault in one table explains a finding in a table downstream.

/** A detection, with its table and its impact on that table and on each one downstream. */
export interface LocatedDetection extends Detection {
  table: Table;
  impactByTable: Map<string, Impact>;
  /** The downstream table that revealed the fault, if this table's own statistics do not. */
  shownBy?: string;
}

const isGap = ({ finding }: Detection): boolean =>
  finding.failureClass === "stale" || finding.failureClass === "empty_load";

/** A weekly or monthly row may be dated before the days that it covers. `periodDays` allows for that. */
function fitsDates(cause: LocatedDetection, effect: LocatedDetection, periodDays: number): boolean {
  if (!cause.days || !effect.days) return true;
  if (!isGap(effect)) return effect.days.since >= cause.days.since - CAUSES.slackDays - periodDays + 1;
  return (
    effect.days.since >= cause.days.since - periodDays + 1 && effect.days.through <= cause.days.through + periodDays - 1
  );
}

/**
 * Recomputation reads the inputs as they are now. So an input explains a mismatch only if it changed after the table
 * was built.
 */
function explainsMismatch(cause: LocatedDetection, effect: LocatedDetection, impact: Impact, tables: Table[]): boolean {
  // A change reaches a table's SQL at once through views, but through a stored table only when that is built again.
  const isSeenThrough = ({ urn, sql }: Table): boolean =>
    urn === effect.table.urn || sql?.source.materialization === "view";
  const inputsOf = (urn: string): string[] =>
    tables.find((table) => table.urn === urn && isSeenThrough(table))?.inputs ?? [];
  // A stored input that took the change in may also have restated days that an incremental table does not read again.
  if (!effect.inKeptRows && !reach([effect.table.urn], inputsOf).has(cause.table.urn)) return false;
  const { failureClass, column } = effect.finding;
  if (isGap(effect) || failureClass === "logic_change") return false;
  if (column !== null) return touches(impact, column);
  return impact.rows !== null && (cause.days === null || (failureClass === "duplication" && isGap(cause)));
}

function explainsStatistic(cause: LocatedDetection, effect: LocatedDetection, impact: Impact): boolean {
  const { failureClass, column } = effect.finding;
  const hasSql = sqlLineageOf(effect.table) !== undefined;
  // A job that reads a missing column either fails, which leaves its table stale, or drops the column.
  if (cause.finding.failureClass === "schema_change") return true;
  if (failureClass === "schema_change") return cause.recomputed === true;
  if (isGap(effect))
    return impact.rows === "missing" && (isGap(cause) || cause.recomputed === true || effect.attribution !== "own");
  // Duplicate rows create no nulls, so they cannot explain nulls that the table's own SQL produces.
  if (failureClass === "null_spike" && effect.attribution === "carried" && cause.finding.failureClass === "duplication")
    return false;
  if (failureClass === "duplication")
    return impact.rows === "multiplied" || (impact.rows !== null && effect.table.inputs.length > 1);
  // Without the SQL, a filter could be on any column, so any fault upstream could change the rows.
  if (column === null || failureClass === "volume_loss")
    return impact.rows !== null || !hasSql || (column !== null && touches(impact, column));
  // With no column lineage either, a column is taken to come from the input's column of the same name.
  const namesake =
    !hasSql &&
    effect.table.sources.length === 0 &&
    effect.table.inputs.length === 1 &&
    columnNamed(cause.table.columns, column);
  if (namesake && cause.impact.rows === null) return touches(cause.impact, column);
  return impact.rows !== null || touches(impact, column);
}

/** Whether one fault accounts for another below it, in kind, columns and dates. `periodDays` is the lower table's period. */
export function explains(
  cause: LocatedDetection,
  effect: LocatedDetection,
  tables: Table[],
  periodDays: number,
): boolean {
  const impact = cause.table === effect.table ? undefined : cause.impactByTable.get(effect.table.urn);
  if (!impact || !fitsDates(cause, effect, periodDays)) return false;
  return effect.recomputed ? explainsMismatch(cause, effect, impact, tables) : explainsStatistic(cause, effect, impact);
}
