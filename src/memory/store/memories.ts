import { difference } from "es-toolkit";
import type { Wording } from "../../datahub/intent.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { pagesOf } from "../../ledger/pages.ts";
import { claimOf, type Memory, memoryStatus, type Stored, successorOf } from "../model.ts";

export type Revisions = Map<string, number>;

export const toRevisions = (rows: { urn: string; revision: number }[]): Revisions =>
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
export async function advanceRevisions(sql: Sql, read: Revisions): Promise<string[]> {
  if (read.size === 0) return [];
  const rows = await sql.query<{ urn: string }>(
    `with held as materialized (
       select urn from memories join unnest($1::text[], $2::int[]) seen (urn, revision) using (urn, revision)
       order by urn for no key update of memories)
     update memories set revision = revision + 1, checked_at = now() where urn = any (array(select urn from held)) returning urn`,
    [[...read.keys()], [...read.values()]],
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

/** Loads memories, and keeps others from saving them until the transaction ends. */
export function lockMemories(sql: Sql, urns: string[]): Promise<Stored[]> {
  return sql.query("select body as memory, revision from memories where urn = any ($1) order by urn for update", [
    urns,
  ]);
}

export function allMemoryUrns(sql: Sql, size: number): AsyncGenerator<string[]> {
  return pagesOf(sql, "select urn as key from memories where urn > $1 order by urn limit $2", size);
}

/** The diagnosis reports from before some time that have not expired. */
export async function standingReports(sql: Sql, before: Date): Promise<string[]> {
  const rows = await sql.query<{ urn: string }>(
    "select urn from memories where starts_with(urn, 'urn:li:document:vigil-report-') and status <> 'EXPIRED' and recorded_at < $1",
    [before],
  );
  return rows.map(({ urn }) => urn);
}

/** When each memory was last judged, in milliseconds since 1970. */
export async function checkTimesOf(sql: Sql, urns: string[]): Promise<Map<string, number>> {
  const rows = await sql.query<{ urn: string; at: Date }>(
    "select urn, checked_at as at from memories where urn = any ($1)",
    [urns],
  );
  return new Map(rows.map(({ urn, at }) => [urn, at.getTime()]));
}

/** Whether a URN belongs to a memory, or did until that was forgotten. */
export async function isUrnTaken(sql: Sql, urn: string): Promise<boolean> {
  const query = "select from memories where urn = $1 union all select from forgotten where urn = $1";
  return (await sql.query(query, [urn])).length > 0;
}

/** The memories that make any of some claims, as `claimOf` names them. */
export function withClaims(sql: Sql, claims: string[]): Promise<{ urn: string; claim: string }[]> {
  return sql.query("select urn, claim from memories where claim = any ($1)", [claims]);
}

export async function unsupersededAmong(sql: Sql, urns: string[]): Promise<string[]> {
  const query = "select urn from memories where urn = any ($1) and not superseded";
  return (await sql.query<{ urn: string }>(query, [urns])).map(({ urn }) => urn);
}

/** For each of some memories, the one that says that it supersedes it, if any does. */
export async function claimedSuccessorsOf(sql: Sql, urns: string[]): Promise<Map<string, string>> {
  // The link is found as text, because json operators refuse some strings that a memory can hold.
  const links = await sql.query<{ urn: string; predecessor: string }>(
    `select urn, predecessor from memories, substring(body::text from '"supersedes":"([^"]+)"') predecessor
     where predecessor = any ($1)`,
    [urns],
  );
  return new Map(links.map(({ urn, predecessor }) => [predecessor, urn]));
}
