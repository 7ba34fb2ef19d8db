import type { QueryLineage } from "../../sql/lineage.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { ColumnReading } from "../../warehouse/sample.ts";
import type { SqlSource } from "../lineage/sql-sources.ts";
import type { TableSeries } from "../series.ts";

/** How a table is compared with its SQL. */
export interface Comparison {
  /** It is compared as a whole, and not day by day. */
  whole: boolean;
  /** SQL that keeps the table's current rows, where it holds earlier states too. */
  where?: string;
  columns: ColumnReading[];
  /** Each run appends a full copy of the result, dated with the run's date. */
  isStamped: boolean;
}

export function comparisonOf(
  table: TableSeries,
  lineage: QueryLineage,
  { materialization }: SqlSource,
  runDates: string[],
): Comparison {
  const { survey, probe } = table;
  const keepsRows = materialization === "incremental" || materialization === "snapshot";
  const followsRun = ({ readsClock, dates }: QueryLineage["columns"][number]): boolean =>
    readsClock || dates.some((date) => runDates.includes(date));
  const time = survey.time && columnNamed(lineage.columns, survey.time.column);
  const quoted = (name: string): string => probe.sql.columns[name] ?? name;

  const validTo = materialization === "snapshot" ? columnNamed(survey.columns, "dbt_valid_to")?.name : undefined;
  const stamped = time && keepsRows && time.sources.length === 0 && followsRun(time) ? survey.time?.column : undefined;
  const isPerEntity =
    !keepsRows && survey.key?.origin === "identifier" && lineage.columns.some(({ aggregated }) => aggregated);
  const isPeriod = time && !time.aggregated && !followsRun(time) && survey.time?.role !== "update";
  const whole = !isPeriod || table.isStatic || isPerEntity || materialization === "snapshot";

  const columns = survey.columns.filter(({ name, role }) => {
    const output = columnNamed(lineage.columns, name);
    if (!output || output.random || (output.readsClock && role === "time")) return false;
    // Rows that are kept hold the values of the run that wrote them.
    return !(keepsRows && !stamped && followsRun(output));
  });
  if (validTo)
    return {
      whole,
      columns,
      isStamped: false,
      where: `(${quoted(validTo)} IS NULL OR ${quoted(validTo)} > CURRENT_TIMESTAMP)`,
    };
  return {
    whole,
    columns,
    isStamped: stamped !== undefined,
    ...(stamped && { where: `${quoted(stamped)} = (SELECT MAX(${quoted(stamped)}) FROM ${survey.from})` }),
  };
}
