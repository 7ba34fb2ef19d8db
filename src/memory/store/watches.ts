import { uniq } from "es-toolkit";
import { entityOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";
import { type Memory, watchedBy } from "../model.ts";
import { type Revisions, toRevisions } from "./memories.ts";

// Which entities each memory watches, and which of them it depends on directly.

/** The other memory may rest on much more than the new one, so no more than this is read on its word. */
const MOST_ALONGSIDE = 200;

/** The memories that watch any of some entities, those on the same entity together. */
export async function watchersOf(sql: Sql, entities: string[], directOnly = false): Promise<Revisions> {
  return toRevisions(
    await sql.query(
      `select urn, revision from watches join memories on urn = memory
       where entity = any ($1) and (direct or not $2) order by entity, urn`,
      [entities, directOnly],
    ),
  );
}

/** Those of some entities that any memory watches: one index probe each, however many memories do. */
export async function watchedAmong(sql: Sql, entities: string[]): Promise<string[]> {
  // Lines of text are far cheaper than an array to encode, and this runs for every batch of events.
  const rows = await sql.query<{ urn: string }>(
    `select urn from unnest(string_to_array($1, E'\\n')) urn, lateral (select from watches where entity = urn collate "C" limit 1) watched`,
    [entities.join("\n")],
  );
  return rows.map(({ urn }) => urn);
}

/** What some memory on each of these entities watches. A new memory on them will probably watch the same. */
export async function watchedAlongside(sql: Sql, entities: string[]): Promise<string[]> {
  const rows = await sql.query<{ entity: string }>(
    `select distinct entity from watches where memory = any (array(
       select (select memory from watches where entity = given collate "C" and direct limit 1) from unnest($1::text[]) given))
     limit ${MOST_ALONGSIDE}`,
    [uniq(entities)],
  );
  return rows.map(({ entity }) => entity);
}

/** Pages through every entity that a memory watches. */
export function allWatched(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(sql, "select distinct entity as key from watches where entity > $1 order by entity limit $2", size);
}

/** Pages through the entities that memories depend on directly. */
export function allDependencies(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(
    sql,
    "select distinct entity as key from watches where direct and entity > $1 order by entity limit $2",
    size,
  );
}

/** The entities that some memories depend on directly. */
export async function dependenciesOf(sql: Sql, memories: string[]): Promise<string[]> {
  if (memories.length === 0) return [];
  const query = "select distinct entity from watches where direct and memory = any ($1)";
  return (await sql.query<{ entity: string }>(query, [memories])).map(({ entity }) => entity);
}

export async function replaceWatches(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  const rows = memories.flatMap((memory) => {
    const direct = new Set(memory.dependsOn.map(entityOf));
    return watchedBy(memory).map((entity) => ({ entity, memory: memory.urn, direct: direct.has(entity) }));
  });
  await sql.query("delete from watches where memory = any ($1)", [memories.map(({ urn }) => urn)]);
  await sql.query(
    "insert into watches (entity, memory, direct) select * from json_to_recordset($1) given (entity text, memory text, direct bool)",
    [JSON.stringify(rows)],
  );
}

/** The entities that memories depend on directly and whose URNs hold any of some texts, in any letter case. */
export async function dependenciesContaining(sql: Sql, texts: string[]): Promise<string[]> {
  const rows = await sql.query<{ entity: string }>(
    `select distinct entity from watches, unnest($1::text[]) part
     where direct and strpos(lower(entity collate "default"), lower(part)) > 0`,
    [texts],
  );
  return rows.map(({ entity }) => entity);
}
