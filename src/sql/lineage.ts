import type { Resolve } from "./analysis.ts";
import { parseColumnKey } from "./lineage/dependencies.ts";
import { analyse } from "./lineage/query.ts";
import { allFields } from "./lineage/scope.ts";
import type { Query } from "./query.ts";

export type { Resolve } from "./analysis.ts";

/**
 * `table` is the id that `resolve` gave, and `column` is spelled as it gave it. A table that it does not know keeps its
 * dotted name as written. Where a table's columns are unknown or too many, the column `*` stands for all of them.
 */
export interface ColumnRef {
  table: string;
  column: string;
}

export interface OutputColumn {
  /** `*` stands for the columns of a star that could not be expanded. */
  name: string;
  /** Everything that its value depends on, including the keys and filters of the outer joins that it comes through. */
  sources: ColumnRef[];
  /** Only those in its own expression, with its conditions, windows and subqueries. */
  valueSources: ColumnRef[];
  /** Tables whose set of rows affects its value, as with `count(*)` or an outer-joined lookup. */
  tables: string[];
  /** Whether it passes a column on unchanged. */
  copy: boolean;
  /** Whether it passes through an aggregate function. A grouping key does not. */
  aggregated: boolean;
  readsClock: boolean;
  /** The ISO dates of the literals that its value depends on. */
  dates: string[];
  random: boolean;
}

export interface QueryLineage {
  columns: OutputColumn[];
  /** Columns that decide which rows exist. The keys of a left or right join are not among them. */
  rowSources: ColumnRef[];
  /** Tables whose rows decide which rows exist, so not the optional side of an outer join. */
  rowTables: string[];
  /** The keys of every join. */
  joinKeys: ColumnRef[];
  /** Whether sampling, a random filter or a limit chooses the rows. */
  randomRows: boolean;
  /** The longest bounded reach of a window or of date arithmetic in a comparison. Reaches in sequence add up. */
  lookbackDays: number;
}

/** Where it is unsure it reports too much, never too little. */
export function lineageOf(query: Query, resolve: Resolve): QueryLineage {
  const { relation, analysis } = analyse(query, resolve);
  const fields = allFields(relation);
  const lookbacks = [relation.rows, ...fields.map((field) => field.dependencies)].map((part) => part.lookbackDays);
  return {
    columns: fields.map(({ name, copy, dependencies }) => ({
      name,
      sources: columnRefs(dependencies.sources),
      valueSources: columnRefs(dependencies.valueSources),
      tables: [...dependencies.tables].sort(),
      copy,
      aggregated: dependencies.aggregated,
      readsClock: dependencies.readsClock,
      dates: [...dependencies.dates].sort(),
      random: dependencies.random,
    })),
    rowSources: columnRefs(relation.rows.sources),
    rowTables: [...relation.rows.tables].sort(),
    joinKeys: columnRefs(analysis.joinKeys),
    randomRows: relation.rows.random,
    lookbackDays: Math.ceil(Math.max(...lookbacks)),
  };
}

function columnRefs(keys: ReadonlySet<string>): ColumnRef[] {
  return [...keys].sort().map(parseColumnKey);
}
