import { isEqual } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import type { Guard, GuardRun, Incident } from "../guard.ts";
import type { LockedSql } from "../lock.ts";

// The ledger's SQL for guards' past runs and incidents. A guard itself holds only its latest of each.

const LISTED_INCIDENTS = 50;

/** The run that closes a removed guard's history in DataHub checked nothing, and is not kept. */
export async function saveRunInHistory(sql: LockedSql, { tableUrn, removed }: Guard, run: GuardRun): Promise<void> {
  if (removed) return;
  const query = "insert into guard_runs (urn, at, body) values ($1, $2, $3) on conflict do nothing";
  await sql.query(query, [tableUrn, run.at, JSON.stringify(run)]);
}

export async function saveIncidentInHistory(sql: LockedSql, guard: Guard, before: Guard | undefined): Promise<void> {
  const { tableUrn, incident } = guard;
  if (!incident || isEqual(incident, before?.incident)) return;
  await sql.query(
    `insert into guard_incidents (urn, number, resolved_at, body) values ($1, $2, $3, $4)
     on conflict (urn, number) do update set resolved_at = $3, body = $4`,
    [tableUrn, incident.number, incident.resolvedAt, JSON.stringify(incident)],
  );
}

/** One page of a table's runs, newest first. */
export async function pastRuns(
  sql: Sql,
  table: string,
  { limit, offset }: { limit: number; offset: number },
): Promise<{ total: number; runs: GuardRun[] }> {
  const from = "from guard_runs where urn = $1";
  const [counted] = await sql.query<{ total: number }>(`select count(*)::int as total ${from}`, [table]);
  const page = `select body ${from} order by at desc limit $2 offset $3`;
  const rows = await sql.query<{ body: GuardRun }>(page, [table, limit, offset]);
  return { total: counted?.total ?? 0, runs: rows.map(({ body }) => body) };
}

/** A table's latest incidents, newest first. */
export async function pastIncidents(sql: Sql, table: string): Promise<Incident[]> {
  const query = "select body from guard_incidents where urn = $1 order by number desc limit $2";
  return (await sql.query<{ body: Incident }>(query, [table, LISTED_INCIDENTS])).map(({ body }) => body);
}

/** Forgets the runs that were made, and the incidents that were resolved, before a time. */
export async function pruneGuardHistory(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from guard_runs where at < $1", [before.getTime()]);
  await sql.query("delete from guard_incidents where resolved_at < $1", [before.getTime()]);
}
