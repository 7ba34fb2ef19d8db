import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { TimedOutError, UnavailableError } from "../../src/base/errors.ts";
import { DueWork } from "../../src/jobs/due-work.ts";
import { createIntake } from "../../src/jobs/intake.ts";
import { openQueues } from "../../src/jobs/queues.ts";
import { Router } from "../../src/jobs/routing.ts";
import { Runner, runSchedules } from "../../src/jobs/runner.ts";
import { table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { hasPgBouncer, startPgBouncer } from "../support/services/pgbouncer.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { hasRedis, redisCall, startRedis, startRedisCluster, startRedisSentinel } from "../support/services/redis.ts";
import { eventually } from "../support/vigil.ts";

const change = (urn, aspectName = "status", changeType = "UPSERT") => ({
  urn,
  entityType: "dataset",
  aspectName,
  changeType,
  origin: "topic/0@7",
});

function gate() {
  const made = {};
  made.opened = new Promise((resolve) => Object.assign(made, { open: resolve }));
  return made;
}

const oneRedis = () => startRedis().then((server) => ({ ...server, settings: { url: server.url } }));
const onRedis = (start) => [
  () => hasPostgres() && hasRedis(),
  async () => ({ postgres: await startPostgres(), redis: await start() }),
];
const throughPgBouncer = (mode) => [hasPgBouncer, async () => ({ postgres: await startPgBouncer(mode) })];

describe.each([
  ["Redis", ...onRedis(oneRedis)],
  ["Redis Cluster", ...onRedis(startRedisCluster)],
  ["Redis Sentinel", ...onRedis(startRedisSentinel)],
  ["Postgres", hasPostgres, async () => ({ postgres: await startPostgres() })],
  ["PgBouncer in session mode", ...throughPgBouncer("session")],
  ["PgBouncer in transaction mode", ...throughPgBouncer("transaction")],
  ["the embedded ledger", () => true, () => ({})],
])("jobs on %s", (backend, available, start) => {
  const servers = {};
  const when = test.skipIf(!available());
  beforeAll(async () => void Object.assign(servers, available() && (await start())));
  afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

  async function running(...given) {
    const handlers = given.map((handler, n) => ({
      name: `h${n}`,
      on: { change: { aspects: ["status"] } },
      ...handler,
    }));
    const { context } = await idleVigil(servers.postgres, {
      settings: servers.redis && { redis: servers.redis.settings },
    });
    const queues = await openQueues(context.config, context.ledger, context.log);
    const runner = new Runner(context, handlers, queues);
    onTestFinished(() => runner.stop().then(queues.close));
    const intake = createIntake(context, new Router(handlers, []), async () => {});
    await runSchedules(context, handlers);
    const send = (...changes) => intake.accept({ changes, metrics: [], unreadable: [] });
    const drained = () => eventually(async () => (await context.work.depths()).length === 0);
    return { ...context, send, drained };
  }

  when("a thousand events on one table are one run, plus one more for any that arrive during it", async () => {
    const [runs, first] = [[], gate()];
    const { send, drained } = await running({ run: (keys) => runs.push(keys) && first.opened });
    const storm = Array.from({ length: 1000 }, () => change(table("orders")));
    await send(...storm, change(table("ignored"), "globalTags"), change(table("created"), "datasetKey"));
    await eventually(() => runs.length === 1);
    for (const _ of [1, 2, 3]) await send(...storm);
    first.open();
    await drained();
    expect(runs).toEqual([[table("orders")], [table("orders")]]);
  });

  when(
    "a bad key becomes a dead letter by itself, an outage is waited out, and a retry clears the letter",
    async () => {
      const [done, state] = [new Set(), { outages: 3, broken: true }];
      const run = (keys) => {
        if (state.outages-- > 0) throw new UnavailableError("GMS is down");
        if (state.broken && keys.includes("k5")) throw new Error("k5 is bad");
        for (const key of keys) done.add(key);
      };
      const { send, drained, deadLetters } = await running({ run, batch: 10, attempts: 2 });
      await send(...Array.from({ length: 10 }, (_, n) => change(`k${n}`, "datasetKey", "DELETE")));
      await drained();
      const letters = await deadLetters.list(10);
      expect([done.size, letters]).toMatchObject([
        9,
        [{ handler: "h0", key: "k5", cause: "k5 is bad", origin: "topic/0@7" }],
      ]);
      state.broken = false;
      await deadLetters.retry(letters[0].id);
      await drained();
      expect([done.size, await deadLetters.count()]).toEqual([10, 0]);
    },
  );

  when("a handler that hangs times out, and holds up neither another nor a schedule", async () => {
    const counts = { other: 0, ticks: 0 };
    const { send, deadLetters } = await running(
      { run: () => new Promise(() => {}), timeoutMs: 200, attempts: 1 },
      { run: () => counts.other++ },
      { on: { schedule: 100 }, run: () => counts.ticks++ },
    );
    await send(change("k"));
    await eventually(async () => counts.other === 1 && counts.ticks > 2 && (await deadLetters.count()) === 1);
    expect(await deadLetters.list(10)).toMatchObject([{ handler: "h0", cause: "timed out after 200 ms" }]);
  });

  when("a job that asks to run later waits in the ledger, and an event still runs it at once", async () => {
    const runs = [];
    const run = (keys, { work, ledger }) => runs.push(keys) === 1 && work.runLater(ledger, "h0", keys, 3_600_000);
    const { send, drained, ledger } = await running({ run });
    const waiting = () => ledger.query("select key from due_work where job_id is null and due_at > now()");
    await send(change("k"));
    await eventually(async () => (await waiting()).length === 1);
    expect(runs).toEqual([["k"]]);
    await send(change("k"));
    await drained();
    expect([runs.length, await waiting()]).toEqual([2, []]);
  });

  when("a job that asks to run later runs again by itself", async () => {
    const runs = [];
    const run = (keys, { work, ledger }) => runs.push(keys) < 3 && work.runLater(ledger, "h0", keys, 20);
    const { send, ledger } = await running({ run });
    await send(change("k"));
    await eventually(async () => (await ledger.query("select from due_work")).length === 0);
    expect(runs).toHaveLength(3);
  });

  when("a run that times out inside a transaction is rolled back, and its later calls are refused", async () => {
    const [resumed, late] = [gate(), []];
    const run = (_, { ledger, datahub }) =>
      ledger.transaction(async (sql) => {
        await sql.query("insert into positions values ('hung', '')");
        await resumed.opened;
        const calls = [sql.query("select 1"), ledger.query("select 1"), datahub.read([table("orders")], [])];
        late.push(...(await Promise.allSettled(calls)).map(({ status }) => status));
      });
    const { send, deadLetters, ledger } = await running({ run, timeoutMs: 1500, attempts: 1 });
    await send(change("k"));
    await eventually(async () => (await deadLetters.count()) === 1);
    expect(await ledger.query("insert into positions values ('hung', '') returning source")).toHaveLength(1);
    resumed.open();
    await eventually(() => late.length > 0);
    expect(late).toEqual(["rejected", "rejected", "rejected"]);
  });

  when("a batch that a service cannot do in time is split until it can, and makes no dead letter", async () => {
    const done = [];
    const run = (keys) => (keys.length > 2 ? Promise.reject(new TimedOutError("too slow")) : done.push(...keys));
    const { send, drained, deadLetters } = await running({ run, batch: 10, attempts: 1 });
    await send(...Array.from({ length: 10 }, (_, n) => change(`k${n}`)));
    await drained();
    expect([done.length, await deadLetters.count()]).toEqual([10, 0]);
  });

  // The embedded ledger reads this process's clock. On a server only the queues' delays do.
  if (["the embedded ledger", "Redis", "Postgres"].includes(backend)) {
    when("schedules, delayed work and retries go on after the clock is set back an hour", async () => {
      const [runs, state] = [
        { ticks: 0, later: 0, retried: 0 },
        { setBack: false, failures: 0 },
      ];
      const later = (keys, { work, ledger }) => (state.setBack ? runs.later++ : work.runLater(ledger, "h1", keys, 500));
      const retried = () => (state.setBack ? runs.retried++ : Promise.reject(new UnavailableError(++state.failures)));
      const tick = () => state.setBack && runs.ticks++;
      const { send, ledger } = await running({ on: { schedule: 500 }, run: tick }, { run: later }, { run: retried });
      await send(change("k"));
      await eventually(async () => state.failures > 1 && (await ledger.query("select from positions")).length > 0);
      const { now } = Date;
      const clock = vi.spyOn(Date, "now").mockImplementation(() => now() - 3_600_000);
      onTestFinished(() => clock.mockRestore());
      await sleep(100);
      state.setBack = true;
      await expect(eventually(() => runs.ticks > 1 && runs.later > 0 && runs.retried > 0)).resolves.toBe(true);
    });
  }

  if (backend === "Redis Sentinel") {
    when("jobs go on after the primary fails, also if no sentinel answered for a while", async () => {
      const done = new Set();
      const { send, drained } = await running({ run: ([key]) => done.add(key) });
      await send(change("before"));
      await drained();
      const { primary, sentinel } = servers.redis;
      await Promise.all([primary.down(), sentinel.down()]);
      await send(change("during"));
      await sleep(1000);
      await sentinel.up();
      await eventually(() => done.has("during"), 50_000);
      await send(change("after"));
      await drained();
      expect([...done]).toEqual(["before", "during", "after"]);
    });
  }

  if (backend === "Redis Cluster") {
    when("jobs go on after every node has been restarted", async () => {
      const done = new Set();
      const { send, drained } = await running({ run: ([key]) => done.add(key) });
      await send(change("before"));
      await drained();
      await Promise.all(servers.redis.nodes.map((node) => node.restart()));
      await send(change("after"));
      await drained();
      expect([...done]).toEqual(["before", "after"]);
    });
  }

  if (backend === "Redis" || backend === "the embedded ledger") {
    when("an idle replica finds work that another marked and left", async () => {
      const done = [];
      const { send, drained, ledger } = await running({ run: (keys) => done.push(...keys) });
      await send(change("own"));
      await drained();
      await new DueWork(ledger).mark(ledger, "h0", ["left"]);
      await eventually(() => done.length === 2);
      expect(done).toEqual(["own", "left"]);
    });
  }

  if (backend !== "Redis") return;

  when("queues are rebuilt from the ledger after Redis is flushed", async () => {
    const [done, flushed] = [new Set(), gate()];
    const { send, drained } = await running({ concurrency: 1, run: ([key]) => done.add(key) && flushed.opened });
    await send(...Array.from({ length: 20 }, (_, n) => change(`k${n}`)));
    await eventually(() => done.size === 1);
    await redisCall(servers.redis.url, "flushall");
    flushed.open();
    await drained();
    expect(done.size).toBe(20);
  });
});

test("a queue whose first connection fails is opened again, and then runs its jobs", async () => {
  const { context } = await idleVigil();
  const queues = await openQueues(context.config, context.ledger, context.log);
  vi.spyOn(context.ledger.pool, "connect").mockRejectedValueOnce(new Error("too many clients"));
  const ran = [];
  const queue = queues.open("late", 1, async (id) => void ran.push(id));
  onTestFinished(() => queue.close().then(queues.close));
  await eventually(() => queue.add(["job"]).then(() => ran.length > 0));
  expect(ran[0]).toBe("job");
});

test("a job whose lock has lapsed runs again", async () => {
  const { context } = await idleVigil();
  const queues = await openQueues(context.config, context.ledger, context.log);
  const [ran, hung] = [[], gate()];
  const queue = queues.open("stalls", 2, async (id) => ran.push(id) === 1 && hung.opened);
  onTestFinished(() => queue.close().then(queues.close));
  onTestFinished(() => hung.open());
  await eventually(() => queue.add(["job"]).then(() => ran.length > 0));
  const { now } = Date;
  const clock = vi.spyOn(Date, "now");
  onTestFinished(() => clock.mockRestore());
  // The lock is renewed now and then, and each renewal must lapse too.
  for (let minutes = 1; ran.length === 1; minutes++) {
    clock.mockImplementation(() => now() + minutes * 60_000);
    await queue.recoverStalled();
    await sleep(25);
  }
  expect(ran).toEqual(["job", "job"]);
});

test("a job that is given a pause waits after each call to the ledger or GMS, but not in a transaction", async () => {
  const { context } = await idleVigil();
  const queues = await openQueues(context.config, context.ledger, context.log);
  const steps = [];
  async function run(_, { ledger, datahub }) {
    await ledger.query("select 1");
    steps.push("query");
    await ledger.transaction((sql) => sql.query("select 1"));
    steps.push("transaction");
    await datahub.read([table("orders")], ["status"]);
    steps.push("read");
  }
  const priorities = { runJob: async (_, read, start) => start(await read(), async () => void steps.push("pause")) };
  const runner = new Runner(context, [{ name: "bulk", on: { request: true }, run }], queues, { priorities });
  onTestFinished(() => runner.stop().then(queues.close));
  await context.work.mark(context.ledger, "bulk", ["k"]);
  await eventually(async () => (await context.work.depths()).length === 0);
  expect(steps).toEqual(["pause", "query", "transaction", "pause", "read"]);
});
