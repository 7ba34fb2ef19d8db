import { type Read, readsFor } from "../../sql/equivalence.ts";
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
  // A table's columns are followed together, since each can depend on all the others, as after a DISTINCT.
  const stepsFrom = (table: string, drawn: (string | null)[]): Step[] => {
    const meaning = reader.current(table);
    const columns = drawn.filter((one) => one !== NO_COLUMN);
    const names = columns.map((one) => one?.split(".")[0] ?? "*");
    const reads = meaning ? readsFor(meaning, names) : [];
    const bySql = reads.map((read): Step => [read.table, read.column === "*" ? null : (read.column ?? NO_COLUMN)]);
    const isUnknown = (read: Read): boolean => !now.get(read.table);
    if (meaning && !reads.some(isUnknown)) return bySql;
    const areAllUnsure = !meaning || readsFor(meaning, []).some(isUnknown);
    const unsure = columns.filter(
      (_, at) => areAllUnsure || readsFor(meaning, names.slice(at, at + 1)).some(isUnknown),
    );
    return [...bySql, ...unsure.flatMap((one) => byLineage(table, one))];
  };
  const reached = new Map<string, Set<string | null>>();
  for (let steps: Step[] = [[entity, column]]; steps.length > 0; ) {
    const added = new Map<string, (string | null)[]>();
    for (const [urn, drawn] of steps) {
      const table = reader.idOf(urn);
      const columns = reached.get(table) ?? new Set();
      if (!tables.has(urn) || columns.has(drawn)) continue;
      reached.set(table, columns.add(drawn));
      if (!added.get(table)?.push(drawn)) added.set(table, [drawn]);
    }
    steps = [...added].flatMap(([table, drawn]) => stepsFrom(table, drawn));
  }
  return reached;
}
