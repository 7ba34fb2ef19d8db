import { digest } from "../base/digest.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Lane, Notice, NoticeGroup, Topic } from "./model.ts";
import { PACE_WINDOW_MS, type Waiting } from "./pacing.ts";

const SUBJECTS_SHOWN = 20;

interface CauseId {
  cause: string;
  occurrence: number;
}

const msSince = (time: string): string => `extract(epoch from now() - ${time})::float8 * 1000`;

/** Returns the lanes that have gained a cause. */
export async function addNotices(sql: Sql, rows: (Notice & { topic: Topic })[], channels: string[]): Promise<Lane[]> {
  const opened = await sql.query<{ lane: Lane }>(
    `with given as (
       select * from json_to_recordset($1)
         given (subject text collate "C", cause text collate "C", event text, entity text, reason text, owners jsonb,
           diagnosis jsonb, topic text)
     ), added as (
       insert into notices (subject, cause, occurrence, event, entity, reason, owners, diagnosis)
       select subject, cause, case when topic = 'models' then 0 else coalesce(past.occurrence + past.superseded::int, 0) end,
         event, entity, reason, owners, diagnosis
       from given, lateral (
         select max(occurrence) filter (where cause = given.cause) as occurrence,
           max(position) > max(position) filter (where cause = given.cause) as superseded
         from notices where subject = given.subject) past
       order by subject, cause on conflict do nothing returning subject, cause, occurrence
     ) insert into deliveries (lane, cause, occurrence)
     select distinct channel || ':' || topic, cause, occurrence
     from added join given using (subject, cause), unnest($2::text[]) channel
     order by 1, 2, 3 on conflict do nothing returning lane`,
    [JSON.stringify(rows), channels],
  );
  return opened.map(({ lane }) => lane);
}

/** The causes that a lane has not announced, oldest first. `stagedBy` are the handlers that may still add to them. */
export function waitingCauses(sql: Sql, lane: string, stagedBy: string[]): Promise<(CauseId & Waiting)[]> {
  return sql.query(
    `select cause, occurrence, ${msSince("staged_at")} as "ageMs",
       (select ${msSince("max(created_at)")} from notices
        where cause = deliveries.cause and occurrence = deliveries.occurrence) as "quietMs",
       coalesce(staged_at >= (select min(due_at) from due_work where handler = any ($2)), false) as judging
     from deliveries where lane = $1 and closed_at is null and message is null order by staged_at, cause`,
    [lane, stagedBy],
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
    `select cause || '.' || occurrence as cause, event, entity, reason, owners, diagnosis, staged_at as "stagedAt",
       count(*)::int, (array_agg(subject order by subject))[1:${SUBJECTS_SHOWN}] as subjects
     from deliveries join notices using (cause, occurrence) where message = $1
     group by deliveries.cause, deliveries.occurrence, event, entity, reason, owners, diagnosis, staged_at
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

export async function rewind(sql: Sql, ms: number): Promise<void> {
  const step = "$1 * interval '1 ms'";
  await sql.query(
    `with staged as (update notices set created_at = now() where created_at > now()
     ), paused as (update channel_pauses set until = until - ${step}
     ) update deliveries set staged_at = least(staged_at, now()), closed_at = closed_at - ${step}
     where staged_at > now() or closed_at > now() - interval '1 hour'`,
    [ms],
  );
}

export async function prune(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from deliveries where staged_at < $1", [before]);
  await sql.query(
    `delete from notices where created_at < $1 and (cause, occurrence) not in (select cause, occurrence from deliveries)`,
    [before],
  );
}
