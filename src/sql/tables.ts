import type { Query, SqlDialect, TableRef } from "./query.ts";
import { allChildren, child, children, isSetOperation, type Node, textOf } from "./syntax-tree.ts";
import { type TableName, tableNameAround } from "./table-names.ts";

/** A name in a FROM clause. */
export interface TableUse extends TableName {
  node: Node;
  /** The SELECT whose FROM clause it is in. */
  select: Node | undefined;
  /** The CTE that it names, if any. */
  cte: Node | undefined;
  /** BigQuery reads `FROM t, t.items` as the elements of an array in `t`. */
  isArrayPath: boolean;
}

interface Visible {
  ctes: Map<string, Node>;
  /** CTEs being defined, which can name themselves only after the first branch of their union. */
  recursive: Map<string, Node>;
  aliases: Set<string>;
  select: Node | undefined;
}

/** The real tables that a query reads, each once, in the order written. */
export function tablesOf(query: Query): TableRef[] {
  const tables = tableUses(query).filter(isRealTable);
  return [...new Map(tables.map(({ parts }) => [JSON.stringify(parts), { parts }])).values()];
}

export function isRealTable(use: TableUse): boolean {
  return !use.cte && !use.isArrayPath;
}

/** The items of a FROM clause, joined or not. */
export function fromItems(select: Node): Node[] {
  const joined = children(select, "joins").flatMap((join) => children(join, "this"));
  return [...children(child(select, "from"), "expressions"), ...joined];
}

export function tableUses({ dialect, syntax }: Query): TableUse[] {
  const uses: TableUse[] = [];

  function visitWith(clause: Node, outer: Visible): Visible {
    const ctes = children(clause, "ctes").map((cte) => [foldName(child(cte, "alias"), dialect), cte] as const);
    const seesAll = dialect === "sqlite" || (dialect === "postgres" && clause.fields.recursive);
    const visible = { ...outer, ctes: new Map([...outer.ctes, ...(seesAll ? ctes : [])]) };
    for (const [name, cte] of ctes) {
      const seesItself = clause.fields.recursive || dialect === "snowflake";
      visit(cte, { ...visible, recursive: new Map(seesItself ? [[name, cte]] : []) });
      visible.ctes.set(name, cte);
    }
    return visible;
  }

  function record(node: Node, visible: Visible): void {
    const identifier = child(node, "name");
    const written = children(node, "catalog", "schema", "name").map((part) => textOf(part, "name"));
    const located =
      identifier?.token === undefined ? undefined : tableNameAround(syntax.tokens, identifier.token, dialect);
    const name = located ?? { start: -1, end: -1, parts: written };
    const [first = "", ...rest] = name.parts;
    if (dialect === "mysql" && rest.length === 0 && keywordIs(identifier, "dual")) return;
    const cte = rest.length === 0 ? visible.ctes.get(foldName(identifier, dialect)) : undefined;
    const isArrayPath = rest.length > 0 && visible.aliases.has(first.toLowerCase());
    uses.push({ ...name, node, select: visible.select, cte, isArrayPath });
    if (dialect === "bigquery") visible.aliases.add((textOf(node, "alias") || (name.parts.at(-1) ?? "")).toLowerCase());
  }

  function visit(node: Node, outer: Visible): void {
    const clause = child(node, "with");
    const visible = clause ? visitWith(clause, outer) : outer;
    if (node.type === "table") record(node, visible);
    if (node.type === "select") {
      const inner = { ...visible, select: node, recursive: new Map(), aliases: new Set(visible.aliases) };
      for (const next of children(node, "from", "joins")) visit(next, inner);
      for (const next of allChildren(node, ["with", "from", "joins"])) visit(next, inner);
      return;
    }
    const recursiveBranch = isSetOperation(node) && visible.recursive.size > 0 ? child(node, "right") : undefined;
    for (const next of allChildren(node, ["with"])) {
      visit(
        next,
        next === recursiveBranch ? { ...visible, ctes: new Map([...visible.ctes, ...visible.recursive]) } : visible,
      );
    }
  }

  visit(syntax.tree, { ctes: new Map(), recursive: new Map(), aliases: new Set(), select: undefined });
  return uses.sort((a, b) => a.start - b.start);
}

function keywordIs(identifier: Node | undefined, keyword: string): boolean {
  return !identifier?.fields.quoted && textOf(identifier, "name").toLowerCase() === keyword;
}

/** Follows each warehouse exactly, because a real table that was taken for a CTE would be read unchecked. */
function foldName(identifier: Node | undefined, dialect: SqlDialect): string {
  const name = textOf(identifier, "name");
  const quotesKeepCase = dialect === "postgres" || dialect === "redshift" || dialect === "snowflake";
  if (dialect === "mysql" || (quotesKeepCase && identifier?.fields.quoted)) return name;
  return name.replace(/[a-zA-Z]+/g, (letters) =>
    dialect === "snowflake" ? letters.toUpperCase() : letters.toLowerCase(),
  );
}
