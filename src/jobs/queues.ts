import { type BackendFactory, createPostgresBackend, type IQueueBackend, Queue, runMigrations, Worker } from "bullmq";
import { Redis } from "ioredis";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import { type Ledger, postgresPool } from "../ledger/ledger.ts";

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 10_000;

export interface HandlerQueue {
  /** Adding a job that the queue already holds does nothing. */
  add(ids: string[]): Promise<void>;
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
}

export async function connectRedis(url: string): Promise<Redis> {
  const redis = new Redis(url, {
    maxRetriesPerRequest: null,
    lazyConnect: true,
    retryStrategy: (times) => Math.min(times * 100, 2000),
  });
  let cause: unknown;
  redis.on("error", (error) => {
    cause = error;
  });
  await redis.connect().catch((error: unknown) => {
    redis.disconnect();
    throw new UnavailableError(`cannot reach Redis at ${new URL(url).host}: ${messageOf(cause ?? error)}`);
  });
  return redis;
}

async function onRedis(url: string): Promise<Backend> {
  const redis = await connectRedis(url);
  return {
    connection: redis,
    problem: () => (redis.status === "ready" ? null : `Redis is ${redis.status}`),
    close: async () => redis.disconnect(),
  };
}

async function onPostgres(config: Config, ledger: Ledger): Promise<Backend> {
  // Each worker keeps a connection to listen on, which must not come out of the ledger's own pool.
  const pool = config.postgres ? postgresPool(config.postgres.url, 100) : ledger.pool;
  const client = await pool.connect();
  await runMigrations(client).finally(() => client.release());
  return {
    connection: pool,
    factory: createPostgresBackend as Backend["factory"],
    problem: () => null,
    close: async () => (pool === ledger.pool ? undefined : pool.end()),
  };
}

export async function openQueues(config: Config, ledger: Ledger, log: Logger): Promise<Queues> {
  const { connection, factory, problem, close } = await (config.redis
    ? onRedis(config.redis.url)
    : onPostgres(config, ledger));
  // Two installations may share a Redis, and must not take each other's jobs.
  const [ledgerId] = await ledger.query<{ id: string }>(
    "select left(md5(extract(epoch from applied_at)::text), 8) as id from migrations where version = 1",
  );
  const open: Queues["open"] = (name, concurrency, run) => {
    const queueName = `vigil-${ledgerId?.id}-${name}`;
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
        concurrency,
        lockDuration: 15_000,
        stalledInterval: 10_000,
        maxStalledCount: 1e9,
        drainDelay: 30,
        runRetryDelay: 1000,
        settings: { backoffStrategy },
      },
      factory as NonNullable<typeof factory>,
    );
    const report = (err: Error): void => log.debug({ err, handler: name }, "queue error");
    queue.on("error", report);
    worker.on("error", report);
    return {
      add: async (ids) => void (await queue.addBulk(ids.map((jobId) => ({ name, data: {}, opts: { jobId } })))),
      close: async () => void (await Promise.all([worker.close(), queue.close()])),
    };
  };
  return { open, problem, close };
}
