import type { Sql } from "../../ledger/ledger.ts";
import type { HistoryEntry } from "../api.ts";

export async function appendHistory(sql: Sql, entries: [memory: string, entry: HistoryEntry][]): Promise<void> {
  await sql.query(
    `insert into memory_history (memory, at, body)
     select memory, now(), body::json from unnest($1::text[], $2::text[]) entry (memory, body)`,
    [entries.map(([memory]) => memory), entries.map(([, entry]) => JSON.stringify(entry))],
  );
}

/** Newest first. */
export async function loadHistory(sql: Sql, memory: string, limit: number): Promise<HistoryEntry[]> {
  const query = "select body from memory_history where memory = $1 order by id desc limit $2";
  return (await sql.query<{ body: HistoryEntry }>(query, [memory, limit])).map(({ body }) => body);
}

export async function pruneHistory(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from memory_history where at < $1", [before]);
}
