import type { Sql } from "../../ledger/ledger.ts";
import type { CheckRun } from "./execute.ts";
import { type CheckedMemory, causesOf, checkIdOf, needsRuns, queryIdOf } from "./model.ts";
import type { Step, Streak } from "./schedule.ts";

// How each check has run, and when it is due. Times are milliseconds since 1970.

/** Replicas' clocks may differ by this much. A last run that is further ahead shows that the clock was set back. */
const CLOCK_SLACK_MS = 5 * 60_000;

const DUE = `(due_at <= $1 or (ran_at > $1::float8 + ${CLOCK_SLACK_MS} and due_at is not null))`;

/** Rows are locked in order, so that replicas cannot deadlock. */
const LOCKED = (where: string): string =>
  `memory = any (array(select memory from memory_checks where ${where} order by memory for no key update))`;

export interface CheckState {
  urn: string;
  checkId: string;
  /** Null while no run could change anything. */
  dueAt: number | null;
  ranAt: number | null;
  streak: Streak | null;
  why: string | null;
  /** What stood against the memory before the last run began. */
  causes: string[];
}

const STATE = `memory as urn, check_id as "checkId", due_at as "dueAt", ran_at as "ranAt", why, causes,
  case when outcome is not null then json_build_object('outcome', outcome, 'since', outcome_since) end as streak`;

export async function loadStates(sql: Sql, urns: string[]): Promise<Map<string, CheckState>> {
  if (urns.length === 0) return new Map();
  const rows = await sql.query<CheckState>(`select ${STATE} from memory_checks where memory = any ($1)`, [urns]);
  return new Map(rows.map((state) => [state.urn, state]));
}

/** A memory whose check is about to run. */
export interface Sharer {
  memory: CheckedMemory;
  /** Counts the changes that have asked for a run, so that one which arrives during the run earns another. */
  requests: number;
  ranAt: number | null;
}

/** The memories whose checks have this query and still run, due or not. */
export function loadSharers(sql: Sql, queryId: string): Promise<Sharer[]> {
  return sql.query(
    `select body as memory, requests, ran_at as "ranAt" from memory_checks join memories on urn = memory
     where query_id = $1 and due_at is not null order by urn`,
    [queryId],
  );
}

/** The queries that are due, longest overdue first, each with a table that says which connection it is on. */
export function dueQueries(sql: Sql, now: number): Promise<{ queryId: string; table: string }[]> {
  return sql.query(
    `select query_id as "queryId", tables[1] as table from memory_checks where ${DUE}
     group by query_id, tables order by min(due_at), query_id`,
    [now],
  );
}

export async function deleteStates(sql: Sql, urns: string[]): Promise<void> {
  if (urns.length > 0) await sql.query(`delete from memory_checks where ${LOCKED("memory = any ($1)")}`, [urns]);
}

/** Adds the checks that are new, and starts or stops the runs of the others. One that starts is due at `dueAt`. */
export async function upsertStates(sql: Sql, memories: CheckedMemory[], dueAt: number): Promise<void> {
  if (memories.length === 0) return;
  const rows = memories.map((memory) => ({
    memory: memory.urn,
    check_id: checkIdOf(memory.check),
    query_id: queryIdOf(memory.check),
    tables: memory.check.tables,
    due_at: needsRuns(memory) ? dueAt : null,
  }));
  await sql.query(
    `insert into memory_checks as known (memory, check_id, query_id, tables, due_at)
     select * from json_to_recordset($1) given (memory text, check_id text, query_id text, tables text[], due_at float8)
     order by memory collate "C" on conflict (memory) do update
     set due_at = case when excluded.due_at is not null then coalesce(known.due_at, excluded.due_at) end`,
    [JSON.stringify(rows)],
  );
}

async function bringForward(sql: Sql, where: string, values: string[], gapMs: number): Promise<void> {
  if (values.length === 0) return;
  await sql.query(
    `update memory_checks set requests = requests + 1, due_at = least(due_at, coalesce(ran_at, 0) + $2)
     where ${LOCKED(`due_at is not null and ${where}`)}`,
    [values, gapMs],
  );
}

/** Makes these memories' checks due as soon as `gapMs` has passed since their last run. */
export function requestRuns(sql: Sql, urns: string[], gapMs: number): Promise<void> {
  return bringForward(sql, "memory = any ($1)", urns, gapMs);
}

/** The same for the memories that depend on some entities, or whose check reads one as a sibling. */
export function requestRunsOn(sql: Sql, entities: string[], gapMs: number): Promise<void> {
  const watchers = `select watches.memory from watches join memory_checks checks using (memory)
    where entity = any ($1) and (direct or entity = any (checks.tables))`;
  return bringForward(sql, `memory in (${watchers})`, entities, gapMs);
}

export interface Result {
  /** The memory as it was before the run began. */
  memory: CheckedMemory;
  /** The requests that the run answers. */
  requests: number;
  run: CheckRun;
  step: Step;
}

/** A check for which a run was requested meanwhile is due again at `retryAt`. */
export async function saveResults(sql: Sql, results: Result[], retryAt: number): Promise<void> {
  if (results.length === 0) return;
  const rows = results.map(({ memory, requests, run, step }) => ({
    urn: memory.urn,
    id: checkIdOf(memory.check),
    seen: requests,
    began: run.at,
    result: run.outcome,
    since: step.streak.since,
    // A driver's message can hold characters that Postgres refuses.
    cause: run.outcome === "unknown" ? run.why.replace(/[\p{Cc}\p{Cs}]/gu, " ") : null,
    standing: causesOf(memory),
    next_at: step.nextRunAt,
  }));
  await sql.query(
    `update memory_checks set ran_at = began, outcome = result, outcome_since = since, why = cause, causes = standing,
       requests = greatest(0, requests - seen),
       due_at = case when due_at is null then null when requests > seen then least(next_at, $2) else next_at end
     from json_to_recordset($1) given (urn text, id text, seen int, began float8, result text, since float8, cause text,
       standing text[], next_at float8)
     where memory = urn collate "C" and check_id = id and ${LOCKED("memory = any ($3)")}`,
    [JSON.stringify(rows), retryAt, rows.map(({ urn }) => urn)],
  );
}

/** Counts one run against a connection's hourly quota, on all replicas. If none is left, gives the seconds to wait. */
export async function takeQuota(sql: Sql, connection: string, perHour: number): Promise<number | undefined> {
  const current = "quota.since between now() - interval '1 hour' and now() + interval '1 minute'";
  const [{ used = 0, seconds = 0 } = {}] = await sql.query<{ used: number; seconds: number }>(
    `insert into check_quotas as quota values ($1, now(), 1) on conflict (connection) do update
     set used = case when ${current} then quota.used + 1 else 1 end, since = case when ${current} then quota.since else now() end
     returning used, extract(epoch from since + interval '1 hour' - now())::float8 as seconds`,
    [connection],
  );
  return used > perHour ? seconds : undefined;
}
