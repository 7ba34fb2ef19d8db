import type { SqlDialect, TableRef } from "./query.ts";
import type { Match, Relation, Scope } from "./scope.ts";
import type { Node } from "./syntax-tree.ts";
import type { TableUse } from "./tables.ts";

export type Resolve = (table: TableRef) => { id: string; columns: string[] } | undefined;

/** What a column, an ordinal or a qualified star was found to refer to. */
export interface Binding {
  identities: Match["identity"][];
  /** Fields read from inside the column. */
  rest: string[];
}

/** The state of one walk over a query, which gives its lineage and resolves its names for its fingerprint. */
export interface Analysis {
  dialect: SqlDialect;
  resolve: Resolve;
  uses: Map<Node, TableUse>;
  bindings: Map<Node, Binding>;
  joinKeys: Set<string>;
  /** Queries, FROM items and expressions contain each other, so their modules call back through these. */
  queryRelation(node: Node, outer: Scope | undefined): Relation;
  cteRelation(cte: Node): Relation;
}
