import { columnNamed } from "../warehouse/columns.ts";
import type { Detection } from "./detectors/detector.ts";
import { type Impact, sqlLineageOf, touches } from "./lineage/impact.ts";
import { reach } from "./lineage/reach.ts";
import type { Table } from "./lineage/tables.ts";
import { CAUSES } from "./thresholds.ts";

/** A detection, with its table and what it does to each table from there down. */
export interface Located extends Detection {
  table: Table;
  spread: Map<string, Impact>;
  /** The table below in which it shows, if its own figures do not show it. */
  shownBy?: string;
}

const isGap = ({ finding }: Detection): boolean =>
  finding.failureClass === "stale" || finding.failureClass === "empty_load";

/** A week's or a month's row starts before its days do, which `periodDays` allows for. */
function fitsDates(cause: Located, effect: Located, periodDays: number): boolean {
  if (!cause.days || !effect.days) return true;
  if (!isGap(effect)) return effect.days.since >= cause.days.since - CAUSES.slackDays - periodDays + 1;
  return (
    effect.days.since >= cause.days.since - periodDays + 1 && effect.days.through <= cause.days.through + periodDays - 1
  );
}

/** Recomputation already allows for what the inputs hold now, so only inputs that changed after the build explain its findings. */
function explainsMismatch(cause: Located, effect: Located, impact: Impact, tables: Table[]): boolean {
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

function explainsStatistic(cause: Located, effect: Located, impact: Impact): boolean {
  const { failureClass, column } = effect.finding;
  const hasSql = sqlLineageOf(effect.table) !== undefined;
  // A job that meets a missing column fails, and leaves its table behind or the column out.
  if (cause.finding.failureClass === "schema_change") return true;
  if (failureClass === "schema_change") return cause.recomputed === true;
  if (isGap(effect))
    return impact.rows === "missing" && (isGap(cause) || cause.recomputed === true || effect.standing !== "own");
  // Repeated rows leave no value missing, so nulls that the table's own SQL gives have another cause.
  if (failureClass === "null_spike" && effect.standing === "carried" && cause.finding.failureClass === "duplication")
    return false;
  if (failureClass === "duplication")
    return impact.rows === "multiplied" || (impact.rows !== null && effect.table.inputs.length > 1);
  // With no SQL, a filter may test any column.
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
export function explains(cause: Located, effect: Located, tables: Table[], periodDays: number): boolean {
  const impact = cause.table === effect.table ? undefined : cause.spread.get(effect.table.urn);
  if (!impact || !fitsDates(cause, effect, periodDays)) return false;
  return effect.recomputed ? explainsMismatch(cause, effect, impact, tables) : explainsStatistic(cause, effect, impact);
}
