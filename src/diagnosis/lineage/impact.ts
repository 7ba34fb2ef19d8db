import { entityTypeOf, nameOf } from "../../datahub/urn.ts";
import type { ColumnRef, QueryLineage } from "../../sql/lineage.ts";
import { columnNamed, familyOf, isCodeName, isNumberType } from "../../warehouse/columns.ts";
import { reach } from "./reach.ts";
import type { Table } from "./tables.ts";
import type { Lineage } from "./upstream.ts";

/** What a fault does to one table. */
export interface Impact {
  /** `missing` also covers the case in which the table has the wrong rows. */
  rows: "missing" | "multiplied" | null;
  columns: string[];
  /** Lineage does not say which columns it reaches. */
  anyColumn?: boolean;
}

/** Each of a wide table's columns is looked up in lists that are as long, and that never change. */
const LOWER_CASE = new WeakMap<string[], Set<string>>();

function has(names: string[], name: string): boolean {
  const known = LOWER_CASE.get(names) ?? new Set(names.map((one) => one.toLowerCase()));
  LOWER_CASE.set(names, known);
  return known.has(name.toLowerCase());
}

export const touches = (impact: Impact, column: string): boolean =>
  impact.anyColumn === true || has(impact.columns, column);

export function sqlLineageOf({ sql }: Table): QueryLineage | undefined {
  return sql && "lineage" in sql.current ? sql.current.lineage : undefined;
}

/** An input's impact on a table, by the table's SQL: through its columns, join keys and filters. */
function throughSql(table: Table, lineage: QueryLineage, input: string, impact: Impact): Impact {
  const isBad = ({ table, column }: ColumnRef): boolean =>
    table === input && (touches(impact, column) || (column === "*" && impact.columns.length > 0));
  const isRead = lineage.rowTables.includes(input) || lineage.joinKeys.some((key) => key.table === input);
  const picksOtherRows = lineage.rowSources.some(isBad);
  const lacksRows = (impact.rows !== null && lineage.rowTables.includes(input)) || picksOtherRows;
  const columns = lineage.columns.filter(
    ({ sources, tables, aggregated }) =>
      sources.some(isBad) ||
      (aggregated && picksOtherRows) ||
      (impact.rows !== null && (tables.includes(input) || sources.some((source) => source.table === input))),
  );
  return {
    // The optional side of an outer join cannot take rows away, but it can multiply them.
    rows: impact.rows === "multiplied" && isRead ? "multiplied" : lacksRows ? "missing" : null,
    columns: [...columns, ...table.columns.filter(({ name }) => !columnNamed(lineage.columns, name))].map(
      ({ name }) => name,
    ),
  };
}

/**
 * The same by the catalog's column lineage. That omits join keys and filters, so only a quantity is followed exactly.
 */
function throughCatalog(table: Table, input: Table, impact: Impact): Impact {
  const sources = table.sources.filter((source) => source.input === input.urn);
  const isQuantity = (name: string): boolean =>
    isNumberType(familyOf(columnNamed(input.columns, name)?.type ?? "")) && !isCodeName(name);
  if (sources.length === 0 || impact.rows || impact.anyColumn || !impact.columns.every(isQuantity)) {
    return { rows: impact.rows, columns: [], anyColumn: true };
  }
  const traced = table.sources.map(({ column }) => column);
  const fed = sources.filter(({ inputColumn }) => has(impact.columns, inputColumn)).map(({ column }) => column);
  return { rows: null, columns: [...fed, ...table.columns.flatMap(({ name }) => (has(traced, name) ? [] : name))] };
}

function merged(impacts: Impact[]): Impact | undefined {
  const rows = impacts.find((one) => one.rows === "multiplied")?.rows ?? impacts.find((one) => one.rows)?.rows ?? null;
  const columns = [...new Set(impacts.flatMap((one) => one.columns))].sort();
  const anyColumn = impacts.some((one) => one.anyColumn);
  return rows || anyColumn || columns.length > 0 ? { rows, columns, anyColumn } : undefined;
}

/** The impact of a fault on its own table and on each one downstream, by URN. Tables that it misses are left out. */
export function propagate(tables: Table[], origin: string, impact: Impact): Map<string, Impact> {
  const byUrn = new Map(tables.map((table) => [table.urn, table]));
  const impactByTable = new Map([[origin, impact]]);
  for (let grew = true; grew; ) {
    grew = false;
    for (const table of tables.toReversed()) {
      if (table.urn === origin || !table.inputs.some((input) => impactByTable.has(input))) continue;
      const lineage = sqlLineageOf(table);
      const known = impactByTable.get(table.urn);
      const arriving = table.inputs.flatMap((urn) => {
        const [bad, input] = [impactByTable.get(urn), byUrn.get(urn)];
        return bad && input ? [lineage ? throughSql(table, lineage, urn, bad) : throughCatalog(table, input, bad)] : [];
      });
      const now = merged([...(known ? [known] : []), ...arriving]);
      if (!now || JSON.stringify(now) === JSON.stringify(known)) continue;
      impactByTable.set(table.urn, now);
      grew = true;
    }
  }
  return impactByTable;
}

export function reachesSubject({ reads }: Lineage, impactByTable: Map<string, Impact>): boolean {
  return [...reads].some(([urn, used]) => {
    const impact = impactByTable.get(urn);
    return impact && (used === null || impact.rows !== null || used.some((column) => touches(impact, column)));
  });
}

/** The features that some faults reach. One is spared only if it is named after a column that they leave alone. */
export function featuresReached({ hops, tables }: Lineage, impactsOfFaults: Map<string, Impact>[]): string[] {
  const byUrn = new Map(tables.map((table) => [table.urn, table]));
  const upstreams = new Map(hops.map(({ urn, upstreams }) => [urn, upstreams]));
  const isReached = (feature: string): boolean =>
    [...reach([feature], (urn) => (byUrn.has(urn) ? [] : (upstreams.get(urn) ?? []))).keys()].some((urn) => {
      const isColumn = columnNamed(byUrn.get(urn)?.columns ?? [], nameOf(feature));
      return impactsOfFaults
        .flatMap((impactByTable) => impactByTable.get(urn) ?? [])
        .some((impact) => impact.rows || !isColumn || touches(impact, nameOf(feature)));
    });
  return hops.flatMap(({ urn }) => (entityTypeOf(urn) === "mlFeature" && isReached(urn) ? urn : [])).sort();
}

/** For each table, how many days into its past the rolling windows between it and the subject read. */
export function lookbacksOf(tables: Table[]): Map<string, number> {
  const lookbacks = new Map<string, number>();
  // Each pass settles one more level. A cycle would grow for ever, so the passes are counted.
  for (let pass = 0, grew = true; grew && pass < tables.length; pass++) {
    grew = false;
    for (const table of tables) {
      const days = (lookbacks.get(table.urn) ?? 0) + (sqlLineageOf(table)?.lookbackDays ?? 0);
      for (const input of table.inputs.filter((urn) => days > (lookbacks.get(urn) ?? 0))) {
        lookbacks.set(input, days);
        grew = true;
      }
    }
  }
  return lookbacks;
}
