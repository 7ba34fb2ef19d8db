import { uniq } from "es-toolkit";
import { lineageOf, type Resolve } from "./lineage.ts";
import type { Query } from "./query.ts";
import { descendants, type Node, pathOf, textOf } from "./syntax-tree.ts";
import { isRealTable, tableUses } from "./tables.ts";

/** How a query uses one table. */
export interface TableUsage {
  /** The id that `resolve` gave. */
  table: string;
  /** The table's columns that the query names. */
  columns: string[];
  /** Whether it also reads columns without naming them, as a star does. */
  readsAll: boolean;
  /** Names that the query takes for columns of the table, which does not list them. */
  unlisted: string[];
}

/** Warehouses provide these, and no catalog lists them. */
const PSEUDO_COLUMN =
  /^(?:_(?:partition(?:time|date)|table_suffix|file_name)|rowid|rownum|ctid|oid|xmin|xmax|sysdate|(?:current_|local)\w+|[$:@].*)$/i;

const lower = (name: string): string => name.toLowerCase();

/** The columns that a query uses anywhere, for each of its tables that `resolve` knows. */
export function usedColumns(query: Query, resolve: Resolve): TableUsage[] {
  const { columns: outputs, rowSources, joinKeys } = lineageOf(query, resolve);
  const traced = [...outputs.flatMap(({ sources }) => sources), ...rowSources, ...joinKeys];
  const written = new Set(
    query.syntax.tokens.flatMap(({ kind, value }) => (kind === "string" || kind === "symbol" ? [] : lower(value))),
  );
  const uses = tableUses(query)
    .filter(isRealTable)
    .flatMap(({ node, parts }) => {
      const table = resolve({ parts });
      return table ? { ...table, alias: lower(textOf(node, "alias") || (parts.at(-1) ?? "")) } : [];
    });

  // Lineage leaves out what has no effect on the result, such as a sort key, but the query fails without that too.
  const nodes = descendants(query.syntax.tree);
  const aliasOf = (node: Node): string[] => (node.type === "alias" ? [lower(textOf(node, "alias"))] : []);
  const accounted = new Set([...nodes.flatMap(aliasOf), ...traced.map(({ column }) => lower(column))]);
  const mentioned = nodes.flatMap((node) => {
    const [name = "", qualifier] = (pathOf(node) ?? []).map(lower).reverse();
    const qualified = uses.filter(({ alias }) => alias === qualifier);
    return (qualified.length > 0 || accounted.has(name) ? qualified : uses).flatMap(({ id, columns }) =>
      columns.filter((column) => lower(column) === name).map((column) => ({ table: id, column })),
    );
  });

  return [...new Map(uses.map(({ id, columns }) => [id, columns]))].map(([table, listed]) => {
    const used = uniq([...traced, ...mentioned].filter((ref) => ref.table === table).map(({ column }) => column));
    const named = used.filter((column) => written.has(lower(column)));
    const isUnlisted = (column: string): boolean => !listed.includes(column) && !PSEUDO_COLUMN.test(column);
    return {
      table,
      columns: named.filter((column) => listed.includes(column)).sort(),
      // A struct's fields are listed as columns, and a star is not needed to read them.
      readsAll: used.some((column) => !written.has(lower(column)) && !column.includes(".")),
      unlisted: listed.length > 0 ? named.filter(isUnlisted) : [],
    };
  });
}
