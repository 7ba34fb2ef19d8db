import { digest } from "../base/digest.ts";
import type { Sql } from "../ledger/ledger.ts";
import { QUEUES } from "../memory/model.ts";
import type { Notice } from "./notices.ts";
import { PACE_WINDOW_MS, type Waiting } from "./pacing.ts";

const SUBJECTS_SHOWN = 20;

interface CauseId {
  cause: string;
  occurrence: number;
}

/** Notices that differ only in their subjects, of which the first few are kept. */
export interface NoticeGroup extends Omit<Notice, "subject"> {
  count: number;
  subjects: string[];
  stagedAt: Date;
}

const msSince = (time: string): string => `extract(epoch from now() - ${time})::float8 * 1000`;

export function waitingCauses(sql: Sql, lane: string): Promise<(CauseId & Waiting)[]> {
  return sql.query(
    `select cause, occurrence, ${msSince("staged_at")} as "ageMs",
       (select ${msSince("max(created_at)")} from notices
        where cause = deliveries.cause and occurrence = deliveries.occurrence) as "quietMs",
       coalesce(staged_at >= (select min(due_at) from due_work where handler = any ($2)), false) as judging
     from deliveries where lane = $1 and closed_at is null and message is null order by staged_at, cause`,
    [lane, lane.endsWith(":memories") ? [QUEUES.revalidate, QUEUES.recheck] : []],
  );
}

export async function sentAges(sql: Sql, lane: string): Promise<number[]> {
  const rows = await sql.query<{ ms: number }>(
    `select ${msSince("max(closed_at)")} as ms from deliveries
     where lane = $1 and closed_at > now() - $2 * interval '1 ms' group by message`,
    [lane, PACE_WINDOW_MS],
  );
  return rows.map(({ ms }) => ms);
}

/** Binds causes to a message before its first attempt, so that every retry has the same id and covers the same causes. */
export async function openMessage(sql: Sql, lane: string, causes: CauseId[]): Promise<void> {
  const ids = causes.map(({ cause, occurrence }) => ({ cause, occurrence }));
  await sql.query(
    `update deliveries set message = $2 where lane = $1 and message is null
     and (cause, occurrence) in (select * from json_to_recordset($3) ids (cause text, occurrence int))`,
    [lane, `msg_${digest([lane, ids])}`, JSON.stringify(ids)],
  );
}

export async function unsentMessage(sql: Sql, lane: string): Promise<string | undefined> {
  const query = "select message from deliveries where lane = $1 and closed_at is null and message is not null limit 1";
  return (await sql.query<{ message: string }>(query, [lane]))[0]?.message;
}

export async function closeMessage(sql: Sql, id: string): Promise<void> {
  await sql.query("update deliveries set closed_at = now() where message = $1", [id]);
}

/** Oldest cause first, and within a cause the largest group first. */
export function groupsIn(sql: Sql, id: string): Promise<NoticeGroup[]> {
  return sql.query(
    `select cause || '.' || occurrence as cause, event, entity, reason, owners, staged_at as "stagedAt",
       count(*)::int, (array_agg(subject order by subject))[1:${SUBJECTS_SHOWN}] as subjects
     from deliveries join notices using (cause, occurrence) where message = $1
     group by deliveries.cause, deliveries.occurrence, event, entity, reason, owners, staged_at
     order by staged_at, 1, count desc, reason`,
    [id],
  );
}

export async function pauseChannel(sql: Sql, channel: string, ms: number): Promise<void> {
  await sql.query(
    `insert into channel_pauses values ($1, now() + $2 * interval '1 ms')
     on conflict (channel) do update set until = greatest(channel_pauses.until, excluded.until)`,
    [channel, ms],
  );
}

export async function pauseLeft(sql: Sql, channel: string): Promise<number> {
  const query = `select -${msSince("until")} as ms from channel_pauses where channel = $1`;
  return Math.max((await sql.query<{ ms: number }>(query, [channel]))[0]?.ms ?? 0, 0);
}
