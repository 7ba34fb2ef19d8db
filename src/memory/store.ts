import { difference } from "es-toolkit";
import type { Wording } from "../datahub/intent.ts";
import { entityOf } from "../datahub/urn.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Doubt } from "./assess.ts";
import { claimOf, type Memory, memoryStatus, type Stored, successorOf, watchedBy } from "./memory.ts";
import type { Snapshot } from "./rules/snapshot.ts";

export type Revisions = Map<string, number>;

const toRevisions = (rows: { urn: string; revision: number }[]): Revisions =>
  new Map(rows.map(({ urn, revision }) => [urn, revision]));

export function loadMemories(sql: Sql, urns: string[]): Promise<Stored[]> {
  return sql.query("select body as memory, revision from memories where urn = any ($1) order by urn", [urns]);
}

const wordingDigest = ({ title, text }: Wording): string => claimOf({ title, text, dependsOn: [] });

/**
 * The memories that make a claim, oldest first. An agent that repeats one may give the dependencies that were declared,
 * or those that recall showed it, which include what a query in the text added.
 */
export async function loadClaim(sql: Sql, claim: Wording & Pick<Memory, "dependsOn">): Promise<Stored[]> {
  const rows = await sql.query<Stored>(
    "select body as memory, revision from memories where claim = $1 or wording = $2 order by recorded_at",
    [claimOf(claim), wordingDigest(claim)],
  );
  return rows.filter(
    ({ memory: { dependsOn, inferred = [] } }) =>
      difference(claim.dependsOn, dependsOn).length +
        difference(dependsOn, [...claim.dependsOn, ...inferred]).length ===
      0,
  );
}

export async function revisionsOf(sql: Sql, urns: string[]): Promise<Revisions> {
  return toRevisions(await sql.query("select urn, revision from memories where urn = any ($1) order by urn", [urns]));
}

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
    `select urn from string_to_table($1, E'\\n') urn, lateral (select from watches where entity = urn collate "C" limit 1) watched`,
    [entities.join("\n")],
  );
  return rows.map(({ urn }) => urn);
}

/** Pages through a query that gives, in order, at most $2 values of `key` that come after $1. */
async function* pagesOf(sql: Sql, query: string, size: number): AsyncGenerator<string[]> {
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: string[] = (await sql.query<{ key: string }>(query, [after, size])).map(({ key }) => key);
    if (page.length > 0) yield page;
    after = page[size - 1];
  }
}

/** Pages through the entities that memories depend on directly. */
export function allDependencies(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(
    sql,
    "select distinct entity as key from watches where direct and entity > $1 order by entity limit $2",
    size,
  );
}

function columnsOf(memories: Memory[]): unknown[] {
  return [
    memories.map(({ urn }) => urn),
    memories.map(memoryStatus),
    memories.map(claimOf),
    memories.map(({ recordedAt }) => new Date(recordedAt).toISOString()),
    memories.map((memory) => JSON.stringify(memory)),
    memories.map(({ escalateTo }) => escalateTo.join("\n")),
    memories.map((memory) => successorOf(memory) !== null),
    memories.map((memory) => (memory.inferred ? wordingDigest(memory) : null)),
  ];
}

const GIVEN = `unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::text[], $6::text[], $7::bool[], $8::text[])
  given (urn, status, claim, recorded_at, body, owners, superseded, wording)`;

/** Returns the URNs that were not already there. */
export async function insertMemories(sql: Sql, memories: Memory[]): Promise<string[]> {
  if (memories.length === 0) return [];
  const rows = await sql.query<{ urn: string }>(
    `insert into memories (urn, status, claim, recorded_at, body, escalate_to, superseded, wording)
     select urn, status, claim, recorded_at, body::json, string_to_array(owners, E'\\n'), superseded, wording
     from ${GIVEN} order by urn collate "C" on conflict do nothing returning urn`,
    columnsOf(memories),
  );
  return rows.map(({ urn }) => urn);
}

/**
 * Takes the memories that are still at the revision that was read, and returns their URNs. A validation that changes
 * nothing does this too: otherwise a slower one, with older evidence, could still commit after it.
 */
export async function advanceRevisions(sql: Sql, read: Stored[]): Promise<string[]> {
  if (read.length === 0) return [];
  const rows = await sql.query<{ urn: string }>(
    `with held as materialized (
       select urn from memories join unnest($1::text[], $2::int[]) seen (urn, revision) using (urn, revision)
       order by urn for no key update of memories)
     update memories set revision = revision + 1, checked_at = now() where urn = any (array(select urn from held)) returning urn`,
    [read.map(({ memory }) => memory.urn), read.map(({ revision }) => revision)],
  );
  return rows.map(({ urn }) => urn);
}

export async function updateMemories(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  await sql.query(
    `update memories set status = given.status, claim = given.claim, recorded_at = given.recorded_at, body = given.body::json,
       escalate_to = string_to_array(given.owners, E'\\n'), superseded = given.superseded, wording = given.wording
     from ${GIVEN} where memories.urn = given.urn and memories.urn = any ($1)`,
    columnsOf(memories),
  );
}

export async function replaceWatches(sql: Sql, memories: Memory[]): Promise<void> {
  if (memories.length === 0) return;
  const rows = memories.flatMap((memory) => {
    const direct = new Set(memory.dependsOn.map(entityOf));
    return watchedBy(memory).map((entity) => ({ entity, memory: memory.urn, direct: direct.has(entity) }));
  });
  await sql.query("delete from watches where memory = any ($1)", [memories.map(({ urn }) => urn)]);
  await sql.query(
    "insert into watches select * from json_to_recordset($1) given (entity text, memory text, direct bool)",
    [JSON.stringify(rows)],
  );
}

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

export async function loadDoubts(sql: Sql, entities: string[]): Promise<Map<string, Doubt[]>> {
  const query =
    "select entity, json_agg(body order by incident) as doubts from doubts where entity = any ($1) group by entity";
  return new Map(
    (await sql.query<{ entity: string; doubts: Doubt[] }>(query, [entities])).map((row) => [row.entity, row.doubts]),
  );
}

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

/** Loads memories, and keeps others from saving them until the transaction ends. */
export function lockMemories(sql: Sql, urns: string[]): Promise<Stored[]> {
  return sql.query("select body as memory, revision from memories where urn = any ($1) order by urn for update", [
    urns,
  ]);
}

/** The diagnosis reports from before some time that have not expired. */
export async function standingReports(sql: Sql, before: Date): Promise<string[]> {
  const rows = await sql.query<{ urn: string }>(
    "select urn from memories where starts_with(urn, 'urn:li:document:vigil-report-') and status <> 'EXPIRED' and recorded_at < $1",
    [before],
  );
  return rows.map(({ urn }) => urn);
}
