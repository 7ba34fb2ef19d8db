import type { Match, Relation, Scope } from "./lineage/scope.ts";
import type { SqlDialect, TableRef } from "./query.ts";
import type { Node } from "./syntax-tree.ts";
import type { TableUse } from "./tables.ts";

/** A real table, as the catalog knows it. */
export interface KnownTable {
  id: string;
  columns: string[];
  /** Whether the columns for which `has` holds, named in lower case, are known to be unique together. */
  isKey?(has: (column: string) => boolean): boolean;
}

export type Resolve = (table: TableRef) => KnownTable | undefined;

/** A column of an item in a FROM clause, however the reference to it is written. `*` is its whole row. */
export interface ColumnIdentity {
  item: Node;
  name: string;
}

/** What a column, an ordinal or a qualified star was found to refer to. */
export interface Binding {
  identities: Match["identity"][];
  /** Fields read from inside the column. */
  rest: string[];
}

/** The state of one walk over a query, which gives its lineage and resolves its names for its meaning. */
export interface Analysis {
  dialect: SqlDialect;
  resolve: Resolve;
  uses: Map<Node, TableUse>;
  bindings: Map<Node, Binding>;
  joinKeys: Set<string>;
  /** Takes from an expression whatever leaves it a copy of its operand. Usually that is only its brackets. */
  unwrap(expression: Node): Node;
  /** Queries, FROM items and expressions contain each other, so their modules call back through these. */
  queryRelation(node: Node, outer: Scope | undefined): Relation;
  cteRelation(cte: Node): Relation;
}
