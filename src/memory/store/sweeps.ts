import { VERSION } from "../../base/version.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { columnsOf, GIVEN, type Stamps } from "./stamps.ts";

// What earlier sweeps saw, so that the next one can skip what has not been written since.

export async function loadSwept(sql: Sql, urns: string[]): Promise<Stamps> {
  const rows = await sql.query<{ urn: string; stamp: string }>("select urn, stamp from swept where urn = any ($1)", [
    urns,
  ]);
  return new Map(rows.map(({ urn, stamp }) => [urn, stamp]));
}

export async function saveSwept(sql: Sql, stamps: Stamps): Promise<void> {
  if (stamps.size === 0) return;
  await sql.query(
    `insert into swept select * from ${GIVEN} order by urn collate "C"
     on conflict (urn) do update set stamp = excluded.stamp where swept.stamp <> excluded.stamp`,
    columnsOf(stamps),
  );
}

/** Whether this version of Vigil has begun a full sweep in the last day. */
export async function hasSweptFully(sql: Sql): Promise<boolean> {
  const query = "select from full_sweeps where version = $1 and at between now() - interval '1 day' and now()";
  return (await sql.query(query, [VERSION])).length > 0;
}

/** Notes a full sweep, and drops the stamps of what no memory is or watches any more. */
export async function noteFullSweep(sql: Sql): Promise<void> {
  await sql.query(
    `delete from swept where not exists (select from memories where urn = swept.urn)
       and not exists (select from watches where entity = swept.urn)`,
  );
  await sql.query("with earlier as (delete from full_sweeps) insert into full_sweeps values ($1, now())", [VERSION]);
}
