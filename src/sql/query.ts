import { clip } from "../base/text.ts";
import type { Node } from "./syntax-tree.ts";
import type { Token } from "./tokens.ts";

export type SqlDialect =
  "postgres" | "mysql" | "sqlite" | "duckdb" | "snowflake" | "bigquery" | "redshift" | "trino" | "databricks";

/** A table's name as written, without quotes. BigQuery's `a.b.c` is split. */
export interface TableRef {
  parts: string[];
}

export interface Query {
  dialect: SqlDialect;
  statement: "select" | "create" | "insert";
  target: TableRef | null;
  /** For `src/sql/` only. */
  syntax: Syntax;
}

/**
 * Analysis reads the tree, but rewrites edit the tokens and SQL is printed from them. The library's own generator
 * respells operators and functions, sometimes into SQL with another meaning.
 */
export interface Syntax {
  tokens: Token[];
  tree: Node;
  /** The column list of a CREATE or an INSERT. */
  outputNames: Token[];
  /** Optimiser hints and MySQL's executable comments, which are not among the tokens. */
  directives: string[];
  parse(tokens: Token[]): Node | Refusal;
}

export interface Refusal {
  code:
    | "too_large"
    | "template"
    | "unparseable"
    | "several_statements"
    | "not_a_query"
    | "writes"
    | "locks"
    | "function"
    | "variable"
    | "external_data"
    | "hint"
    | "unsupported"
    | "self_reference";
  /** A clause in our own words. It may name a function or a table, but never quotes a literal. */
  why: string;
}

export const UNPARSEABLE: Refusal = { code: "unparseable", why: "it could not be parsed" };

export function isRefusal(value: unknown): value is Refusal {
  return typeof value === "object" && value !== null && "code" in value && "why" in value;
}

/** Makes a name from untrusted SQL fit to appear in a message. */
export function clipName(name: string): string {
  return clip(name.replace(/[^\p{L}\p{N}_.$-]/gu, "?"), 60);
}
