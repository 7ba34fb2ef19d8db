import type { Resolve } from "../../src/sql/lineage.ts";
import { isRefusal, loadParser } from "../../src/sql/parse.ts";
import type { Query, Refusal, SqlDialect } from "../../src/sql/query.ts";

export const parser = await loadParser();

export function accepted(result: Query | Refusal): Query {
  if (isRefusal(result)) throw new Error(`Refused because ${result.why}`);
  return result;
}

export function parse(sql: string, dialect: SqlDialect = "postgres"): Query {
  return accepted(parser.parse(sql, dialect));
}

const COLUMNS = new Map([
  ["t", ["k", "a", "b", "d"]],
  ["u", ["k", "x", "y"]],
  ["v", ["k", "Z"]],
]);

/** Knows the tables t, u and v, in any schema. */
export const resolve: Resolve = ({ parts }) => {
  const id = parts.at(-1)?.toLowerCase() ?? "";
  const columns = COLUMNS.get(id);
  return columns && { id, columns };
};
