import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { createIntake } from "../../src/jobs/intake.ts";
import { openQueues } from "../../src/jobs/queues.ts";
import { Router } from "../../src/jobs/routing.ts";
import { Runner, runSchedules } from "../../src/jobs/runner.ts";
import { table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { hasRedis, startRedis } from "../support/services/redis.ts";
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

describe.each([
  ["Redis", () => hasPostgres() && hasRedis()],
  ["Postgres", hasPostgres],
  ["the embedded ledger", () => true],
])("jobs on %s", (backend, available) => {
  const servers = {};
  const when = test.skipIf(!available());
  beforeAll(async () => {
    if (available() && backend !== "the embedded ledger") servers.postgres = await startPostgres();
    if (available() && backend === "Redis") servers.redis = await startRedis();
  });
  afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

  async function running(...given) {
    const handlers = given.map((handler, n) => ({
      name: `h${n}`,
      on: { change: { aspects: ["status"] } },
      ...handler,
    }));
    const { context } = await idleVigil(servers.postgres, {
      settings: servers.redis && { redis: { url: servers.redis.url } },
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

  when("a schedule goes on after the clock is set back", async () => {
    let ticks = 0;
    const { ledger } = await running({ on: { schedule: 100 }, run: () => ticks++ });
    const postpone = "update due_work set due_at = now() + interval '1 year' where job_id is null returning key";
    await eventually(async () => (await ledger.query(postpone)).length === 1);
    const before = ticks;
    await expect(eventually(() => ticks > before)).resolves.toBe(true);
  });

  if (backend !== "Redis") return;

  when("queues are rebuilt from the ledger after Redis is flushed", async () => {
    const [done, flushed] = [new Set(), gate()];
    const { send, drained } = await running({ concurrency: 1, run: ([key]) => done.add(key) && flushed.opened });
    await send(...Array.from({ length: 20 }, (_, n) => change(`k${n}`)));
    await eventually(() => done.size === 1);
    const redis = new Redis(servers.redis.url);
    await redis.flushall().finally(() => redis.disconnect());
    flushed.open();
    await drained();
    expect(done.size).toBe(20);
  });
});
