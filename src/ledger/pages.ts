import type { Sql } from "./ledger.ts";

/**
 * Pages through keys in order. The query must return, sorted, at most $2 rows whose `key` comes after $1. Any further
 * `values` are its parameters from $3 on.
 */
export async function* pagesOf(
  sql: Sql,
  query: string,
  size: number,
  values: unknown[] = [],
): AsyncGenerator<string[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: string[] = (await sql.query<{ key: string }>(query, [after, size, ...values])).map(({ key }) => key);
    if (page.length > 0) yield page;
    after = page[size - 1];
  }
}
