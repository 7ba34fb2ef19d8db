import { setTimeout as sleep } from "node:timers/promises";
import {
  type BackendFactory,
  createPostgresBackend,
  type IQueueBackend,
  type PgPool,
  Queue,
  runMigrations,
  Worker,
} from "bullmq";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import { type Ledger, postgresPool } from "../ledger/ledger.ts";
import type { LedgerPool } from "../ledger/pool.ts";
import { connectRedis } from "./redis.ts";

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 10_000;
const RETRY_DELAY_MS = 1000;
/** Replicas that look for stalled jobs within this time of one another do it once. */
const STALLED_CHECK_MS = 4000;
/** How long a worker waits for news of a job before it looks for one, which is how it notices a dead connection. */
const WAIT_SECONDS = 30;
/** A worker that is woken from within its own process cannot miss the news. */
const WOKEN_WAIT_SECONDS = 3600;
/** Where BullMQ's workers on Postgres listen for the names of queues that have a new job. */
const JOBS_CHANNEL = "bullmq_jobs";

export interface HandlerQueue {
  /** Adding a job that the queue already holds does nothing. */
  add(ids: string[]): Promise<void>;
  /** Hands back the jobs whose locks have lapsed. One call marks the running jobs, and the next looks at their locks. */
  recoverStalled(): Promise<void>;
  close(): Promise<void>;
}

/** BullMQ, on Redis or else on the ledger's Postgres. A job holds only an id: its keys are in the ledger. */
export interface Queues {
  open(name: string, concurrency: number, run: (jobId: string) => Promise<void>): HandlerQueue;
  problem(): string | null;
  close(): Promise<void>;
}

interface Backend extends Pick<Queues, "problem" | "close"> {
  connection: unknown;
  factory?: BackendFactory<IQueueBackend, unknown>;
  /** What the backend calls a queue. */
  nameOf(queue: string): string;
  /** Tells this replica's worker that its queue has changed, where the backend does not. */
  wake?(queueName: string): void;
}

async function onRedis(settings: NonNullable<Config["redis"]>): Promise<Backend> {
  const redis = await connectRedis(settings);
  return {
    connection: redis,
    // The braces put a queue's keys in one slot. A cluster behind a proxy needs that too, and cannot be told from one server.
    nameOf: (queue) => `{${queue}}`,
    problem: () => (redis.status === "ready" ? null : `Redis is ${redis.status}`),
    close: async () => redis.disconnect(),
  };
}

/** Wraps the pool for BullMQ. Its writes need no flush, because the queues can be rebuilt from the ledger. */
function forQueues(pool: LedgerPool): PgPool {
  const send = pool.queryUnflushed ?? pool.query.bind(pool);
  // A worker pauses only after a refused connection. After any other failure, such as a full disk, it would spin.
  const query: PgPool["query"] = (text, values) =>
    send<never>(text, values).catch((error: unknown) => sleep(RETRY_DELAY_MS).then(() => Promise.reject(error)));
  const own: Record<string | symbol, unknown> = { query, connect: () => pool.connect() };
  return new Proxy(pool, { get: (target, name) => own[name] ?? Reflect.get(target, name) });
}

async function onPostgres(config: Config, ledger: Ledger): Promise<Backend> {
  // On a direct connection each worker keeps one to listen on, which must not come out of the ledger's own pool.
  const pool = config.postgres && ledger.pool.kind === "direct" ? postgresPool(config.postgres.url, 100) : ledger.pool;
  const client = await pool.connect();
  await runMigrations(client).finally(() => client.release());
  return {
    connection: forQueues(pool),
    factory: createPostgresBackend as Backend["factory"],
    nameOf: (queue) => queue,
    wake: pool.notify && ((queueName) => pool.notify?.(JOBS_CHANNEL, queueName)),
    problem: () => null,
    close: async () => (pool === ledger.pool ? undefined : pool.end()),
  };
}

interface StartingQueue extends HandlerQueue {
  start(): Promise<void>;
}

/** BullMQ remembers that its first connection failed, and a worker then spins on that error, so such a queue is replaced. */
function restartedUntilReady(create: () => StartingQueue, log: Logger): HandlerQueue {
  let [queue, closed] = [create(), false];
  const start = (): Promise<void> =>
    queue.start().catch(async (err: unknown) => {
      log.debug({ err }, "a queue could not connect, and will be opened again");
      await sleep(RETRY_DELAY_MS);
      if (closed) return;
      queue.close().catch(() => {});
      queue = create();
      void start();
    });
  void start();
  return {
    add: (ids) => queue.add(ids),
    recoverStalled: () => queue.recoverStalled(),
    close() {
      closed = true;
      return queue.close();
    },
  };
}

export async function openQueues(config: Config, ledger: Ledger, log: Logger): Promise<Queues> {
  const { connection, factory, nameOf, wake, problem, close } = await (config.redis
    ? onRedis(config.redis)
    : onPostgres(config, ledger));
  // Two installations may share a Redis, and must not take each other's jobs.
  const [ledgerId] = await ledger.query<{ id: string }>(
    "select left(md5(extract(epoch from applied_at)::text), 8) as id from migrations where version = 1",
  );
  const create = (...[name, concurrency, run]: Parameters<Queues["open"]>): StartingQueue => {
    const queueName = nameOf(`vigil-${ledgerId?.id}-${name}`);
    // The ledger counts failures and decides when to give up, because it outlives the queue.
    const defaultJobOptions = {
      attempts: 1e9,
      backoff: { type: "custom" },
      removeOnComplete: true,
      removeOnFail: true,
      stackTraceLimit: 0,
    };
    const queue = new Queue<object, void, string, object, void, string, IQueueBackend, unknown>(
      queueName,
      { connection, defaultJobOptions, streams: { events: { maxLen: 100 } } },
      factory as NonNullable<typeof factory>,
    );
    const backoffStrategy = (attempts: number): number =>
      Math.round(Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** attempts) * (0.5 + Math.random() / 2));
    const worker = new Worker<object, void, string, IQueueBackend, number, unknown>(
      queueName,
      (job) => run(job.id as string),
      {
        connection,
        autorun: false,
        concurrency,
        lockDuration: 15_000,
        // The runner knows from the ledger when a job may have stalled, so an idle queue need not keep looking.
        skipStalledCheck: true,
        stalledInterval: STALLED_CHECK_MS,
        maxStalledCount: 1e9,
        drainDelay: wake ? WOKEN_WAIT_SECONDS : WAIT_SECONDS,
        runRetryDelay: RETRY_DELAY_MS,
        settings: { backoffStrategy },
      },
      factory as NonNullable<typeof factory>,
    );
    const report = (err: Error): void => log.debug({ err, handler: name }, "queue error");
    queue.on("error", report);
    worker.on("error", report).on("failed", () => wake?.(queueName));
    return {
      async start() {
        await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
        worker.run().catch(report);
      },
      async add(ids) {
        // On Postgres, adding in bulk makes temporary tables, which costs many times as much as adding one job.
        if (ids.length === 1) await queue.add(name, {}, { jobId: ids[0] });
        else await queue.addBulk(ids.map((jobId) => ({ name, data: {}, opts: { jobId } })));
        wake?.(queueName);
      },
      async recoverStalled() {
        if ((await worker.getBackend().moveStalledJobsToWait()).length > 0) wake?.(queueName);
      },
      close: async () => void (await Promise.all([worker.close(), queue.close()])),
    };
  };
  return { open: (...settings) => restartedUntilReady(() => create(...settings), log), problem, close };
}
