import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";

/** Those of some documents that someone has told Vigil to forget. */
export async function forgottenAmong(sql: Sql, urns: string[]): Promise<Set<string>> {
  return new Set(
    (await sql.query<{ urn: string }>("select urn from forgotten where urn = any ($1)", [urns])).map(({ urn }) => urn),
  );
}

export async function markForgotten(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length > 0)
    await sql.query("insert into forgotten select unnest($1::text[]) on conflict do nothing", [urns]);
}

/** Pages through the documents that Vigil has been told to forget. */
export function allForgotten(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(sql, "select urn as key from forgotten where urn > $1 order by urn limit $2", size);
}

export async function unmarkForgotten(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length > 0) await sql.query("delete from forgotten where urn = any ($1)", [urns]);
}
