import type { Query } from "./query.ts";
import { quoteName } from "./tokens.ts";

/** The same query, whose columns have these names once it is generated. */
export function withOutputNames(query: Query, names: string[]): Query {
  return { ...query, syntax: { ...query.syntax, outputNames: names.map((name) => quoteName(name, query.dialect)) } };
}
