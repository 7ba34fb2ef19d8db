import { digest } from "../base/digest.ts";
import type { Intent } from "../datahub/intent.ts";
import type { Sql } from "../ledger/ledger.ts";
import { pagesOf } from "../ledger/pages.ts";

// All of the outbox's ledger SQL. The table `outbox` holds what DataHub should show. The table `records` holds the
// revisions of Vigil's records in DataHub, which records.ts explains. Rows are locked in key order, so that replicas
// cannot deadlock.

/** How many staged revisions are remembered for a record that cannot be published. */
const REVISIONS_KEPT = 100;

export interface NewEntry {
  key: string;
  intents: Intent[];
  kept: boolean;
  published: boolean;
  /** The URN of the record that the entry writes, if it writes one. */
  recordUrn: string | null;
}

/** Identifies one state of an entry. Staging a different state changes it. */
export interface EntryVersion {
  key: string;
  revision: string;
  /** The latest revision of the entry's record, if it has one. */
  recordRevision: string | null;
}

export interface StoredEntry extends EntryVersion {
  intents: Intent[];
  kept: boolean;
  /** Whether the entry's entities were ever created. */
  published: boolean;
  /** Whether DataHub has ever had the entry's record. It is null for an entry without one. */
  recordWritten: boolean | null;
}

export interface RecordRevision {
  urn: string;
  revision: number;
}

const VERSION_COLUMNS = `key, revision, revisions[cardinality(revisions)] as "recordRevision"`;

const keysOf = (rows: { key: string }[]): string[] => rows.map(({ key }) => key);

/** Saves entries whose keys are distinct, and returns the keys of those that are new or have changed. */
export async function saveEntries(sql: Sql, entries: NewEntry[]): Promise<string[]> {
  const bodies = entries.map(({ intents }) => JSON.stringify(intents));
  // A record's revision follows the clock, so that a restored ledger does not give out the same revisions again.
  const changed = await sql.query<{ key: string }>(
    `with changed as (
       insert into outbox (key, intents, digest, kept, published)
       select key, intents::json, digest, kept, published
       from unnest($1::text[], $2::text[], $3::text[], $4::bool[], $5::bool[]) entry (key, intents, digest, kept, published)
       order by key collate "C"
       on conflict (key) do update set intents = excluded.intents, digest = excluded.digest, kept = excluded.kept,
         revision = excluded.revision where outbox.digest <> excluded.digest
       returning key
     ), revised as (
       insert into records as known (urn, key, revisions)
       select urn, key, array[0, (extract(epoch from clock_timestamp()) * 1e6)::bigint]
       from changed join unnest($1::text[], $6::text[]) entry (key, urn) using (key) where urn is not null
       order by urn collate "C"
       on conflict (urn) do update set revisions = known.revisions[cardinality(known.revisions) - ${REVISIONS_KEPT}:]
         || greatest(excluded.revisions[2], known.revisions[cardinality(known.revisions)] + 1)
     ) select key from changed`,
    [
      keysOf(entries),
      bodies,
      bodies.map(digest),
      entries.map(({ kept }) => kept),
      entries.map(({ published }) => published),
      entries.map(({ recordUrn }) => recordUrn),
    ],
  );
  return keysOf(changed);
}

export function loadEntries(sql: Sql, keys: string[]): Promise<StoredEntry[]> {
  return sql.query(
    `select ${VERSION_COLUMNS}, intents, kept, published, written as "recordWritten"
     from outbox left join records using (key) where key = any ($1)`,
    [keys],
  );
}

export function loadVersions(sql: Sql, keys: string[]): Promise<EntryVersion[]> {
  return sql.query(`select ${VERSION_COLUMNS} from outbox left join records using (key) where key = any ($1)`, [keys]);
}

export function loadPublishedFlags(sql: Sql, keys: string[]): Promise<{ key: string; published: boolean }[]> {
  return sql.query("select key, published from outbox where key = any ($1)", [keys]);
}

/** Pages through the keys of the entries, leaving out those that start with one of some prefixes. */
export function entryKeysWithout(sql: Sql, prefixes: string[], size: number): AsyncGenerator<string[]> {
  const query = "select key from outbox where key > $1 and not key ^@ any ($3) order by key limit $2";
  return pagesOf(sql, query, size, [prefixes]);
}

export async function deleteEntries(sql: Sql, keys: string[]): Promise<void> {
  await sql.query("delete from outbox where key = any ($1)", [keys]);
}

/** Deletes the entries that are not `kept`, unless they have been staged again since they were loaded. */
export async function deleteUnlessKept(sql: Sql, entries: EntryVersion[]): Promise<void> {
  await sql.query(
    "delete from outbox where not kept and (key, revision) in (select * from unnest($1::text[], $2::bigint[]))",
    [keysOf(entries), entries.map(({ revision }) => revision)],
  );
}

/**
 * Notes that DataHub shows these entries and their records, and deletes the entries that are not `kept`. It returns the
 * keys that have been staged again since they were loaded.
 */
export async function markPublished(sql: Sql, entries: EntryVersion[]): Promise<string[]> {
  const restaged = await sql.query<{ key: string }>(
    `with done as materialized (
       select key, kept, published, record, outbox.revision = done.revision as latest
       from outbox join unnest($1::text[], $2::bigint[], $3::bigint[]) done (key, revision, record) using (key)
       order by key for update of outbox
     ), removed as (delete from outbox where key = any (array(select key from done where latest and not kept))
     ), marked as (update outbox set published = true where key = any (array(select key from done where not published and (kept or not latest)))
     ), confirmed as (
       update records set written = true, lost_at = null, revisions = revisions[coalesce(array_position(revisions, record), 1):]
       from done where records.key = done.key and records.key = any ($1)
         and (not written or lost_at is not null or revisions[1] < record)
     ) select key from done where not latest`,
    [keysOf(entries), entries.map(({ revision }) => revision), entries.map(({ recordRevision }) => recordRevision)],
  );
  return keysOf(restaged);
}

/** A condition that locks the matching rows of `records` in URN order. */
const lockedRecords = (where: string): string =>
  `urn = any (array(select urn from records where ${where} order by urn for no key update))`;

/** Treats these entries and their records as never written. */
export async function markUnpublished(sql: Sql, keys: string[]): Promise<void> {
  await sql.query(
    `update outbox set published = false, revision = default
     where key = any (array(select key from outbox where key = any ($1) order by key for update))`,
    [keys],
  );
  await sql.query(`update records set written = false, lost_at = null where ${lockedRecords("key = any ($1)")}`, [
    keys,
  ]);
}

/** The URNs of the records whose revision is later than the last one seen in DataHub, and was not staged here. */
export async function newerRecordUrns(sql: Sql, records: RecordRevision[]): Promise<Set<string>> {
  const rows = await sql.query<{ urn: string }>(
    `select urn from unnest($1::text[], $2::bigint[]) seen (urn, revision) left join records using (urn)
     where revisions is null or (revision > revisions[1] and revision <> all (revisions))`,
    [records.map(({ urn }) => urn), records.map(({ revision }) => revision)],
  );
  return new Set(rows.map(({ urn }) => urn));
}

/** Notes the revision that DataHub has of each record, and forgets the revisions that were staged before. */
export async function saveSeenRevisions(sql: Sql, records: (RecordRevision & { key: string })[]): Promise<void> {
  if (records.length === 0) return;
  await sql.query(
    `insert into records (urn, key, revisions, written)
     select urn, key, array[revision], true from unnest($1::text[], $2::text[], $3::bigint[]) seen (urn, key, revision)
     order by urn collate "C" on conflict (urn) do update set revisions = excluded.revisions, written = true, lost_at = null`,
    [records.map(({ urn }) => urn), keysOf(records), records.map(({ revision }) => revision)],
  );
}

export function allRecordUrns(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(sql, "select urn as key from records where urn > $1 order by urn limit $2", size);
}

/** Maps the URN of each record that DataHub has ever had to the key of its entry. */
export async function writtenRecords(sql: Sql, keys: string[]): Promise<Map<string, string>> {
  if (keys.length === 0) return new Map();
  const query = "select urn, key from records where key = any ($1) and written";
  const rows = await sql.query<{ urn: string; key: string }>(query, [keys]);
  return new Map(rows.map(({ urn, key }) => [urn, key]));
}

/** Notes that DataHub no longer has these entries' records. A record that is already lost keeps its first date. */
export async function markLost(sql: Sql, keys: string[]): Promise<void> {
  if (keys.length === 0) return;
  const where = lockedRecords("key = any ($1) and written and lost_at is null");
  await sql.query(`update records set lost_at = now() where ${where}`, [keys]);
}

export async function lostSince(sql: Sql, keys: string[]): Promise<Map<string, number>> {
  if (keys.length === 0) return new Map();
  const query = "select key, lost_at as at from records where key = any ($1) and lost_at is not null";
  const rows = await sql.query<{ key: string; at: Date }>(query, [keys]);
  return new Map(rows.map(({ key, at }) => [key, at.getTime()]));
}

export async function countLost(sql: Sql): Promise<{ memories: number; guards: number }> {
  const [counts = { memories: 0, guards: 0 }] = await sql.query<{ memories: number; guards: number }>(
    `select (count(*) filter (where starts_with(key, 'urn:li:document:')))::int as memories,
       (count(*) filter (where starts_with(key, 'urn:li:assertion:')))::int as guards
     from records where lost_at is not null`,
  );
  return counts;
}

/** Returns the keys that are in a handler's queue. */
export async function queuedAmong(sql: Sql, handler: string, keys: string[]): Promise<string[]> {
  return keysOf(await sql.query("select key from due_work where handler = $1 and key = any ($2)", [handler, keys]));
}

/** Counts the keys in a handler's queue, and gives the first of them in key order. */
export async function countQueued(sql: Sql, handler: string): Promise<{ count: number; first: string | null }> {
  const query = "select count(*)::int, min(key) as first from due_work where handler = $1";
  const [queue = { count: 0, first: null }] = await sql.query<{ count: number; first: string | null }>(query, [
    handler,
  ]);
  return queue;
}
