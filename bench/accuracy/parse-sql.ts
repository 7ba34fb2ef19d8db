// Gives each dbt node the formatted SQL and column lineage that DataHub's dbt connector would derive for it.
import { compile, DATABASE, type Run, refsOf, render, sourcesOf } from "./dbt.ts";
import { beside, runPython } from "./python.ts";
import type { WarehouseSchema } from "./warehouse.ts";

export interface ParsedSql {
  formatted: string;
  /** For each output column, the tables and columns that it is computed from. */
  columns: Record<string, [table: string, column: string][]>;
}

const cache = new Map<string, ParsedSql>();

/** Returns one result for each of the run's nodes, in the same order. */
export async function parseSql(run: Run, { columns }: WarehouseSchema): Promise<ParsedSql[]> {
  const tables = (names: string[]) =>
    Object.fromEntries(
      names.map((table) => [table, Object.fromEntries(columns[table].map(({ name, type }) => [name, type]))]),
    );
  const requests = run.nodes.map((node) =>
    JSON.stringify({
      compiled: compile(node, run),
      rendered: render(node, { ...run, fullRefresh: true }),
      schema: { [DATABASE]: { raw: tables(sourcesOf(node)), analytics: tables([...refsOf(node), node.name]) } },
    }),
  );
  const missing = requests.filter((request) => !cache.has(request));
  if (missing.length > 0) {
    const results: ParsedSql[] = JSON.parse(await runPython([beside("parse_sql.py")], `[${missing.join(",")}]`));
    for (const [index, request] of missing.entries()) cache.set(request, results[index]);
  }
  return requests.map((request) => cache.get(request) as ParsedSql);
}
