import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";
import type { Snapshot } from "../rules/snapshot.ts";

export async function loadSnapshots(sql: Sql, fingerprints: string[]): Promise<Map<string, Snapshot>> {
  if (fingerprints.length === 0) return new Map();
  const query = "select fingerprint, body from snapshots where fingerprint = any ($1)";
  return new Map(
    (await sql.query<{ fingerprint: string; body: Snapshot }>(query, [fingerprints])).map((row) => [
      row.fingerprint,
      row.body,
    ]),
  );
}

/** Returns the fingerprints that were not already there. */
export async function insertSnapshots(sql: Sql, snapshots: Map<string, Snapshot>): Promise<string[]> {
  if (snapshots.size === 0) return [];
  const rows = await sql.query<{ fingerprint: string }>(
    `insert into snapshots select fingerprint, body::json from unnest($1::text[], $2::text[]) given (fingerprint, body)
     order by fingerprint on conflict do nothing returning fingerprint`,
    [[...snapshots.keys()], [...snapshots.values()].map((snapshot) => JSON.stringify(snapshot))],
  );
  return rows.map(({ fingerprint }) => fingerprint);
}

export function allFingerprints(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(
    sql,
    "select fingerprint as key from snapshots where fingerprint > $1 order by fingerprint limit $2",
    size,
  );
}
