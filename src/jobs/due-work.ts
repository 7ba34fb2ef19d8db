import { EventEmitter } from "node:events";
import type { Sql } from "../ledger/ledger.ts";
import { currentOrigin } from "./origin.ts";

export interface OpenJob {
  id: string;
  handler: string;
}

export interface DueKey {
  key: string;
  generation: number;
  origin: string | null;
}

export interface QueueDepth {
  handler: string;
  /** Keys that are due and not yet in a job. */
  waiting: number;
  /** Keys in a job that is queued, running or backing off. */
  active: number;
  oldestSeconds: number;
}

export interface MarkOptions {
  delayMs?: number;
  originOf?: (key: string) => string | undefined;
}

/**
 * The record of what must be done, from which the queues can always be rebuilt. A key is one row however often it is
 * marked; a mark that arrives while its job runs raises the generation, which causes one more run.
 */
export class DueWork extends EventEmitter<{ due: [handler: string] }> {
  readonly #ledger: Sql;

  constructor(ledger: Sql) {
    super();
    this.#ledger = ledger;
  }

  /** Makes keys due for a handler. Pass a transaction's `sql` to make that part of it. */
  async mark(
    sql: Sql,
    handler: string,
    keys: Iterable<string>,
    { delayMs = 0, originOf }: MarkOptions = {},
  ): Promise<void> {
    // Every statement takes row locks in key order, so that replicas cannot deadlock.
    const distinct = [...new Set(keys)];
    if (distinct.length === 0) return;
    const inherited = currentOrigin.getStore();
    await sql.query(
      `insert into due_work as due (handler, key, origin, due_at)
       select $1, key, origin, now() + $4 * interval '1 ms' from unnest($2::text[], $3::text[]) marked (key, origin)
       order by key collate "C"
       on conflict (handler, key) do update set generation = due.generation + 1, origin = excluded.origin,
         due_at = least(due.due_at, excluded.due_at)`,
      [handler, distinct, distinct.map((key) => originOf?.(key) ?? inherited ?? null), delayMs],
    );
    sql.afterCommit(() => this.emit("due", handler));
  }

  /**
   * Runs keys after a delay. Unlike `mark`, it keeps that delay when a key's job is running, so a job can ask for its
   * own next run. A key that becomes due sooner runs then instead, and that run must ask again if it needs to.
   */
  async runLater(sql: Sql, handler: string, keys: string[], delayMs: number): Promise<void> {
    if (keys.length === 0) return;
    await sql.query(
      `insert into due_work as due (handler, key, origin, due_at)
       select $1, key, $3, now() + $4 * interval '1 ms' from unnest($2::text[]) key order by key collate "C"
       on conflict (handler, key) do update set due_at = least(due.due_at, excluded.due_at),
         again_at = case when due.job_id is not null then least(due.again_at, excluded.due_at) end`,
      [handler, [...new Set(keys)], currentOrigin.getStore() ?? null, Math.max(0, delayMs)],
    );
    sql.afterCommit(() => this.emit("due", handler));
  }

  /**
   * After a clock is set back, makes work due earlier by the same amount. The queues keep their delays and locks by the clock too,
   * so every job is closed and its keys go into a new one. A run that is still going is then repeated, which is safe.
   */
  async rewind(sql: Sql, ms: number): Promise<void> {
    await sql.query(
      `with held as materialized (select handler, key from due_work order by handler, key for update
       ), closed as (delete from open_jobs)
       update due_work due set job_id = null, again_at = null, due_at = due_at - $1 * interval '1 ms'
       from held where due.handler = held.handler and due.key = held.key`,
      [ms],
    );
  }

  /**
   * Gathers due keys into new jobs. Each handler has a cap on open jobs, so that under load or during an outage keys
   * wait here, where they coalesce, and leave in full batches.
   */
  claim(handlers: { name: string; batch: number; openJobs: number }[]): Promise<OpenJob[]> {
    return this.#ledger.query(
      `with picked as (
         select h.name, due.key, (row_number() over (partition by h.name order by due.due_at) - 1) / h.batch as slot
         from json_to_recordset($1) h (name text, batch int, "openJobs" int), lateral (
           select key, due_at from due_work where handler = h.name and job_id is null and due_at <= now() order by due_at
           limit h.batch * greatest(0, h."openJobs" - (select count(*) from open_jobs where handler = h.name))
           for update skip locked) due
       ), slots as materialized (select name, slot, gen_random_uuid() as id from picked group by name, slot
       ), claimed as (
         update due_work due set job_id = id from picked join slots using (name, slot) where handler = name and due.key = picked.key)
       insert into open_jobs (id, handler) select id, name from slots order by slot returning id, handler`,
      [JSON.stringify(handlers)],
    );
  }

  /** Milliseconds until the next key of these handlers falls due, if any is waiting for its time. */
  async nextDueIn(handlers: string[]): Promise<number | undefined> {
    const [next] = await this.#ledger.query<{ ms: number | null }>(
      `select extract(epoch from min(next.due_at) - now())::float8 * 1000 as ms from unnest($1::text[]) name, lateral (
         select due_at from due_work where handler = name and job_id is null and due_at > now() - interval '20 ms'
         order by due_at limit 1) next`,
      [handlers],
    );
    return next?.ms ?? undefined;
  }

  /** Milliseconds until these handlers have anything to do: none or fewer if they do now, and undefined if never. */
  async idleFor(handlers: string[]): Promise<number | undefined> {
    const [idle] = await this.#ledger.query<{ ms: number | null }>(
      `select case when exists (select from open_jobs) then 0 else extract(epoch from min((
         select min(due_at) from due_work where handler = name and job_id is null)) - now())::float8 * 1000 end as ms
       from unnest($1::text[]) name`,
      [handlers],
    );
    return idle?.ms ?? undefined;
  }

  jobsOpenFor(ms: number): Promise<OpenJob[]> {
    return this.#ledger.query("select id, handler from open_jobs where created_at < now() - $1 * interval '1 ms'", [
      ms,
    ]);
  }

  keysOf(job: OpenJob): Promise<DueKey[]> {
    return this.#ledger.query("select key, generation, origin from due_work where job_id = $1 order by key", [job.id]);
  }

  /** Closes a job. A key stays if it was marked again meanwhile, asked to run later, or repeats every `repeatMs`. */
  async finish(sql: Sql, job: OpenJob, done: DueKey[], repeatMs?: number): Promise<void> {
    await sql.query(
      `with held as materialized (
         select key, generation, again_at from due_work where job_id = $1 order by key for update
       ), judged as (
         select key, case when held.generation = done.generation
           then least(again_at, now() + $5::float8 * interval '1 ms') else now() end as next_at
         from held left join unnest($3::text[], $4::int[]) done (key, generation) using (key)
       ), removed as (
         delete from due_work where handler = $2 and key = any (array(select key from judged where next_at is null))
       ), returned as (
         update due_work due set job_id = null, again_at = null, due_at = next_at
         from judged where handler = $2 and due.key = judged.key and next_at is not null
       ) delete from open_jobs where id = $1`,
      [job.id, job.handler, done.map(({ key }) => key), done.map(({ generation }) => generation), repeatMs ?? null],
    );
    sql.afterCommit(() => this.emit("due", job.handler));
  }

  /** Replaces a job with two that each hold half of its keys. */
  split(job: OpenJob): Promise<OpenJob[]> {
    return this.#ledger.query(
      `with closed as (delete from open_jobs where id = $1 returning handler
       ), halves as materialized (select half, gen_random_uuid() as id, handler from closed, generate_series(1, 2) half
       ), held as materialized (select key from due_work where job_id = $1 order by key for update
       ), moved as (
         update due_work due set job_id = halves.id from (select key, ntile(2) over () as half from held) parts join halves using (half)
         where due.handler = halves.handler and due.key = parts.key
       ) insert into open_jobs (id, handler) select id, handler from halves returning id, handler`,
      [job.id],
    );
  }

  /** Removes a handler's keys, due yet or not, and returns them sorted. It is for running work without a queue. */
  async takeAll(handler: string): Promise<string[]> {
    const rows = await this.#ledger.query<DueKey>("delete from due_work where handler = $1 returning key", [handler]);
    return rows.map(({ key }) => key).sort();
  }

  async countFailure(job: OpenJob): Promise<number> {
    const sql = "update open_jobs set failures = failures + 1 where id = $1 returning failures";
    return (await this.#ledger.query<{ failures: number }>(sql, [job.id]))[0]?.failures ?? 0;
  }

  depths(): Promise<QueueDepth[]> {
    return this.#ledger.query(
      `select handler, (count(*) - count(job_id))::int as waiting, count(job_id)::int as active,
         extract(epoch from now() - min(due_at))::float8 as "oldestSeconds"
       from due_work where due_at <= now() group by handler order by handler`,
    );
  }
}
