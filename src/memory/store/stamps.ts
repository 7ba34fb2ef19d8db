import type { Sql } from "../../ledger/ledger.ts";
import { QUEUES } from "../model.ts";

// The stamps at which each memory last saw what it watches, so that it is not judged again until one of them moves.

/** Stamps by URN. */
export type Stamps = ReadonlyMap<string, string>;

export interface Watch {
  entity: string;
  urn: string;
  revision: number;
  /** The entity's stamp when the memory was last judged, if that is known. */
  stamp: string | null;
}

export const columnsOf = (stamps: Stamps): string[][] => [[...stamps.keys()], [...stamps.values()]];

/** The rows of some stamps, when `columnsOf` gives the query's values. */
export const GIVEN = "unnest($1::text[], $2::text[]) given (urn, stamp)";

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
