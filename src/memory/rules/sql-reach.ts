import { readsFor } from "../../sql/equivalence.ts";
import type { CatalogView } from "./catalog-view.ts";
import { type Dependency, NO_COLUMN, type Step, stepper } from "./reach.ts";
import type { SqlReader } from "./sql-reader.ts";

/**
 * The columns of each table upstream whose values reach a dependency: through its own expression, or through a filter,
 * a join or a grouping. The catalog's column lineage leaves those out, so it is used only where there is no SQL to read.
 * `tables` are the entities to follow. Null stands for every column.
 */
export function valuesReaching(
  { entity, column }: Dependency,
  tables: ReadonlyMap<string, unknown>,
  { now, before, reader }: { now: CatalogView; before: CatalogView; reader: SqlReader },
): Map<string, Set<string | null>> {
  const byLineage = stepper(now, before);
  const stepsFrom = (table: string, drawn: string | null): Step[] => {
    const meaning = reader.current(table);
    const name = drawn === NO_COLUMN ? null : (drawn?.split(".")[0] ?? "*");
    const reads = meaning ? readsFor(meaning, name) : [];
    const bySql = reads.map((read): Step => [read.table, read.column === "*" ? null : (read.column ?? NO_COLUMN)]);
    const isComplete = meaning && reads.every((read) => now.get(read.table));
    return isComplete || drawn === NO_COLUMN ? bySql : [...bySql, ...byLineage(table, drawn)];
  };
  const reached = new Map<string, Set<string | null>>();
  const steps: Step[] = [[entity, column]];
  for (const [urn, drawn] of steps) {
    const table = reader.idOf(urn);
    const columns = reached.get(table) ?? new Set();
    if (!tables.has(urn) || columns.has(drawn)) continue;
    reached.set(table, columns.add(drawn));
    for (const step of stepsFrom(table, drawn)) steps.push(step);
  }
  return reached;
}
