import type { Sql } from "./ledger.ts";

/** Pages through a query that gives, in order, at most $2 values of `key` that come after $1. */
export async function* pagesOf(sql: Sql, query: string, size: number): AsyncGenerator<string[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: string[] = (await sql.query<{ key: string }>(query, [after, size])).map(({ key }) => key);
    if (page.length > 0) yield page;
    after = page[size - 1];
  }
}
