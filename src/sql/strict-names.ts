import type { Query } from "./query.ts";
import type { Token } from "./tokens.ts";

/**
 * The same query, in which a quoted name that matches no column is an error. SQLite takes one in double quotes for a
 * string, and so would go on answering after the column has been renamed.
 */
export function withStrictNames(query: Query): Query {
  if (query.dialect !== "sqlite") return query;
  const strict = (token: Token): Token =>
    token.kind === "quoted" ? { ...token, text: `\`${token.value.replaceAll("`", "``")}\`` } : token;
  return { ...query, syntax: { ...query.syntax, tokens: query.syntax.tokens.map(strict) } };
}
