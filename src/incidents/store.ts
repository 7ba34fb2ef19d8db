import { uniq } from "es-toolkit";
import type { CachedObservation, ProfileStore } from "../diagnosis/observe/profile-cache.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { DiagnosisRow, Input } from "./api.ts";
import { type Guard, guardStateOf } from "./guard.ts";
import type { Schedule } from "./guard-schedule.ts";
import { type AlarmRecord, fromRecord, type Investigation, type InvestigationRecord } from "./investigation.ts";
import { rowOf } from "./investigation-views.ts";
import type { LockedSql } from "./lock.ts";

// The ledger SQL for investigations (the table `cases`), guards and cached table profiles. In a row of `cases` that
// version 0.1.0 wrote, `alarms` and `report_stands` are null until the first sweep saves it again.

/** A guard as it was read. `revision` rises with every save. It has no schedule until it has run. */
export interface StoredGuard {
  body: Guard;
  revision: number;
  schedule: Schedule | null;
}

export type StoredGuards = Map<string, StoredGuard>;

/** Enough of an investigation to tell whether an alarm belongs to it. */
export interface InvestigationSummary {
  id: string;
  /** The time of its trigger. */
  at: number;
  alarms: AlarmRecord[];
}

type Page<Item> = { total: number; items: Item[] };

async function selectInvestigations(sql: Sql, where: string, values: unknown[]): Promise<Investigation[]> {
  const rows = await sql.query<{ body: InvestigationRecord }>(`select body from cases where ${where}`, values);
  return rows.map(({ body }) => fromRecord(body));
}

async function selectKeys(sql: Sql, query: string, values?: unknown[]): Promise<string[]> {
  return (await sql.query<{ key: string }>(query, values)).map(({ key }) => key);
}

export async function loadInvestigations(sql: Sql, ids: string[]): Promise<Investigation[]> {
  return ids.length === 0 ? [] : selectInvestigations(sql, "id = any ($1) order by id", [ids]);
}

export async function loadInvestigation(sql: Sql, id: string): Promise<Investigation | undefined> {
  return (await loadInvestigations(sql, [id]))[0];
}

/** The latest investigation with a verdict that has this id, this report, or this subject. */
export async function findInvestigation(sql: Sql, name: string): Promise<Investigation | undefined> {
  const named = "(id = $1 or report = $1 or concerns @> array[$1])";
  return (await selectInvestigations(sql, `${named} and status is not null order by at desc, id limit 1`, [name]))[0];
}

/** The ids, among these, that the ledger has no investigation for. */
export async function unknownInvestigations(sql: Sql, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  return selectKeys(sql, "select unnest($1::text[]) as key except select id from cases where id = any ($1)", [ids]);
}

/** The investigations that concern a model, oldest first. */
export async function summariesFor(sql: Sql, model: string): Promise<InvestigationSummary[]> {
  const rows = await sql.query<{ id: string; at: Date; alarms: AlarmRecord[] | null; body: InvestigationRecord }>(
    `select id, at, alarms, case when alarms is null then body end as body from cases
     where concerns @> array[$1] order by at, id`,
    [model],
  );
  return rows.map(({ id, at, alarms, body }) => ({ id, at: at.getTime(), alarms: alarms ?? fromRecord(body).alarms }));
}

export async function upsertInvestigation(sql: LockedSql, investigation: Investigation): Promise<void> {
  const { id, subjectUrn, trigger, alarms, outcome, reportStands, earlierIncidents } = investigation;
  const row = outcome && rowOf(investigation, outcome);
  const { otherModels = [], modelParents = [], serving = [] } = outcome?.diagnosis ?? {};
  const concerns = [subjectUrn, ...(trigger.kind === "guard" ? [...otherModels, ...modelParents] : [])];
  const blamed = [...(outcome?.incidents ?? []), ...earlierIncidents].map(({ tableUrn }) => tableUrn);
  const mentions = uniq([...blamed, ...serving.map(({ urn }) => urn)]);
  const documents = [row, investigation, alarms].map((value) => value && JSON.stringify(value));
  await sql.query(
    `insert into cases (id, concerns, at, status, verdict, report, report_stands, listed, body, alarms, mentions)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
     on conflict (id) do update set revision = cases.revision + 1, concerns = $2, status = $4, verdict = $5, report = $6,
       report_stands = $7, listed = $8, body = $9, alarms = $10, mentions = $11, changed_at = now()`,
    [id, concerns, trigger.at, row?.status, row?.verdict, row?.reportUrn, reportStands, ...documents, mentions],
  );
}

export async function deleteInvestigation(sql: LockedSql, id: string): Promise<void> {
  await sql.query("delete from cases where id = $1", [id]);
}

export async function listInvestigations(sql: Sql, input: Input<"diagnoses">): Promise<Page<DiagnosisRow>> {
  const { model, status, limit, offset } = input;
  const from = `from cases where status = coalesce($2, status)
    and ($1::text is null or concerns @> array[$1] or mentions @> array[$1])`;
  const [counted] = await sql.query<{ total: number }>(`select count(*)::int as total ${from}`, [model, status]);
  const rows = await sql.query<{ listed: DiagnosisRow; body: InvestigationRecord | null }>(
    `select listed, case when alarms is null then body end as body ${from} order by at desc, id limit $3 offset $4`,
    [model, status, limit, offset],
  );
  const items = rows.map(({ listed, body }) => {
    const upgraded = body && fromRecord(body);
    return upgraded?.outcome ? rowOf(upgraded, upgraded.outcome) : listed;
  });
  return { total: counted?.total ?? 0, items };
}

export async function lastRegressedMetric(sql: Sql, model: string): Promise<string | undefined> {
  const query = `select listed #>> '{trigger,metric}' as key from cases
    where concerns @> array[$1] and listed #>> '{trigger,kind}' = 'metric' order by at desc limit 1`;
  return (await selectKeys(sql, query, [model]))[0];
}

/** The investigations that a sweep may have work for. `outdated` says that an earlier version wrote the row. */
export function investigationsToSweep(sql: Sql): Promise<{ id: string; outdated: boolean }[]> {
  return sql.query(
    `select id, alarms is null as outdated from cases
     where alarms is null or (status = 'open' and verdict = 'inconclusive') or (status = 'open') <> report_stands`,
  );
}

/** The investigations that are waiting for a diagnosis, now or later. */
export function unfinishedInvestigations(sql: Sql): Promise<string[]> {
  const waiting = "json_array_length(body -> 'moments') > 0 or body ->> 'recheckAt' is not null";
  return selectKeys(sql, `select id as key from cases where ${waiting}`);
}

/** Up to `limit` investigations that have not changed since `before`. One with an open incident is never included. */
export function expiredInvestigations(sql: Sql, before: Date, limit: number): Promise<Investigation[]> {
  const unblamed = "(status, verdict) is distinct from ('open', 'pipeline_failure')";
  return selectInvestigations(sql, `changed_at < $1 and ${unblamed} limit $2`, [before, limit]);
}

/** The reports, among these, that are not the latest of any investigation. */
export function orphanedReports(sql: Sql, urns: string[]): Promise<string[]> {
  const query = "select unnest($1::text[]) as key except select report from cases where report = any ($1)";
  return selectKeys(sql, query, [urns]);
}

/** Whether the ledger was created, or found to be behind DataHub, within the last day. It may then lack some records. */
export async function isNewLedger(sql: Sql): Promise<boolean> {
  const query = `select from migrations having min(applied_at) > now() - interval '1 day'
    union all select from takeovers where at > now() - interval '1 day'`;
  return (await sql.query(query)).length > 0;
}

/** The tables whose guards have not been removed. */
export function guardedTables(sql: Sql): Promise<string[]> {
  return selectKeys(sql, "select urn as key from guards where state <> 'removed'");
}

const SCHEDULE = `case when ran_at is not null
  then json_build_object('ranAt', ran_at, 'nextRunAt', next_run_at, 'backoffSince', backoff_since) end as schedule`;

function selectGuards(sql: Sql, where: string, values: unknown[]): Promise<StoredGuard[]> {
  return sql.query(`select body, revision, ${SCHEDULE} from guards where ${where}`, values);
}

/** Removed guards are included. */
export async function loadGuards(sql: Sql, tables: string[]): Promise<StoredGuards> {
  const rows = tables.length === 0 ? [] : await selectGuards(sql, "urn = any ($1)", [tables]);
  return new Map(rows.map((row) => [row.body.tableUrn, row]));
}

export async function loadGuard(sql: Sql, table: string): Promise<StoredGuard | undefined> {
  return (await loadGuards(sql, [table])).get(table);
}

export async function listGuardRows(sql: Sql, { state, limit, offset }: Input<"guards">): Promise<Page<StoredGuard>> {
  const where = "state <> 'removed' and ($1::text is null or state = $1)";
  const count = `select count(*)::int as total from guards where ${where}`;
  const [counted] = await sql.query<{ total: number }>(count, [state]);
  const order = "order by array_position('{failing,error,pending,passing}', state), urn limit $2 offset $3";
  return { total: counted?.total ?? 0, items: await selectGuards(sql, `${where} ${order}`, [state, limit, offset]) };
}

/** The guards that `watch` made for a model or table, apart from that table's own. */
export function guardsWatchedFor(sql: Sql, urn: string): Promise<StoredGuard[]> {
  return selectGuards(sql, "(body -> 'watchedFor')::jsonb ? $1 and urn <> $1 order by urn", [urn]);
}

/** The failing tables that a diagnosis has found to be symptoms of this one. */
export function symptomsOf(sql: Sql, culprit: string): Promise<string[]> {
  const query =
    "select urn as key from guards where state = 'failing' and (body #> '{explained,culprits}')::jsonb ? $1";
  return selectKeys(sql, query, [culprit]);
}

/** Without a schedule, the guard keeps the one that it has. */
export async function upsertGuard(sql: LockedSql, guard: Guard, schedule?: Schedule): Promise<void> {
  await sql.query(
    `insert into guards (urn, state, body) values ($1, $2, $3)
     on conflict (urn) do update set revision = guards.revision + 1, state = $2, body = $3`,
    [guard.tableUrn, guard.removed ? "removed" : guardStateOf(guard), JSON.stringify(guard)],
  );
  if (!schedule) return;
  const query = "update guards set ran_at = $2, next_run_at = $3, backoff_since = $4 where urn = $1";
  await sql.query(query, [guard.tableUrn, schedule.ranAt, schedule.nextRunAt, schedule.backoffSince]);
}

/** The guards that may be due before a time: those scheduled so, those never run, and those that ran after `now`. */
export function guardsDueBefore(
  sql: Sql,
  time: number,
  now: number,
): Promise<{ urn: string; schedule: Schedule | null }[]> {
  const due = "(ran_at is null or next_run_at < $1 or ran_at > $2)";
  return sql.query(`select urn, ${SCHEDULE} from guards where state <> 'removed' and ${due}`, [time, now]);
}

/** Brings guards' next runs forward to a gap after their last, and starts their backoff afresh. */
export async function hastenGuards(sql: LockedSql, tables: string[], gapMs: number, now: number): Promise<void> {
  if (tables.length === 0) return;
  await sql.query(
    `update guards set next_run_at = least(next_run_at, ran_at + $2), backoff_since = $3
     where urn = any ($1) and ran_at is not null`,
    [tables, gapMs, now],
  );
}

/** Brings every guard's next run forward to a gap after its last. */
export async function hastenAllGuards(sql: LockedSql, gapMs: number): Promise<void> {
  await sql.query("update guards set next_run_at = ran_at + $1 where next_run_at > ran_at + $1", [gapMs]);
}

export function profileStoreOn(sql: Sql): ProfileStore {
  return {
    async load(table) {
      return (
        await sql.query<{ body: CachedObservation }>("select body from table_profiles where urn = $1", [table])
      )[0]?.body;
    },
    async save(table, observation) {
      await sql.query(
        "insert into table_profiles (urn, body) values ($1, $2) on conflict (urn) do update set body = $2, saved_at = now()",
        [table, JSON.stringify(observation)],
      );
    },
  };
}

/** Forgets the tables that nothing has probed since some time. */
export async function pruneProfiles(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from table_profiles where saved_at < $1", [before]);
}
