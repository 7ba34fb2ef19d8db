import { VERSION } from "../../base/version.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";
import { QUEUES } from "../model.ts";

// The stamps at which things were last checked, so that what has not been written since is not checked again.

/** Stamps by URN. */
export type Stamps = ReadonlyMap<string, string>;

export interface Watch {
  entity: string;
  urn: string;
  revision: number;
  /** The entity's stamp when the memory was last judged, if that is known. */
  stamp: string | null;
}

const columnsOf = (stamps: Stamps): string[][] => [[...stamps.keys()], [...stamps.values()]];

const GIVEN = "unnest($1::text[], $2::text[]) given (urn, stamp)";

/**
 * The watches on some entities, those on the same entity together. A memory that waits to be rechecked has no stamp.
 * Otherwise a stream of events that change nothing could make that recheck lose its race every time.
 */
export function watchesOn(sql: Sql, entities: string[]): Promise<Watch[]> {
  return sql.query(
    `select entity, urn, revision,
       (select stamp where not exists (select from due_work where handler = $2 and key = memory))
     from watches join memories on urn = memory where entity = any ($1) order by entity, urn`,
    [entities, QUEUES.recheck],
  );
}

/** Sets the stamps of all that some memories watch, to null where none is given. The caller holds the memories' rows. */
export async function saveWatchStamps(sql: Sql, memories: string[], stamps: Stamps): Promise<void> {
  if (memories.length === 0) return;
  await sql.query(
    "update watches set stamp = $2::jsonb ->> entity where memory = any ($1) and stamp is distinct from $2::jsonb ->> entity",
    [memories, JSON.stringify(Object.fromEntries(stamps))],
  );
}

/** The memories that were not last judged with these entities at these stamps. */
export async function watchersBehind(sql: Sql, stamps: Stamps): Promise<string[]> {
  const rows = await sql.query<{ memory: string }>(
    `select distinct memory from ${GIVEN}, lateral (
       select memory from watches where entity = urn collate "C" and watches.stamp is distinct from given.stamp offset 0) behind`,
    columnsOf(stamps),
  );
  return rows.map(({ memory }) => memory);
}

/** Pages through every entity that a memory watches. */
export function allWatched(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(sql, "select distinct entity as key from watches where entity > $1 order by entity limit $2", size);
}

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
