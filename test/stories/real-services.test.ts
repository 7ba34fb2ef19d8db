import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { settingsFor } from "../../src/demo/environment.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { kafkaRig } from "../events/kafka-rig.ts";
import { hasKafka } from "../support/services/kafka.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { hasRedis, startRedis } from "../support/services/redis.ts";
import { scratchFolder, spawnDaemon } from "../support/vigil.ts";
import { expectAllStories, play } from "./expected.ts";

async function openPostgres(url) {
  const client = new pg.Client(url);
  await client.connect();
  return {
    settings: { platform: "postgres", url },
    namespace: `${client.database}.public`,
    run: (statements) => client.query(statements.join(";")),
    rows: async (text) => (await client.query({ text, rowMode: "array" })).rows,
    close: () => client.end(),
  };
}

describe.skipIf(!(hasKafka() && hasRedis() && hasPostgres()))("vigil run on Kafka, Redis and Postgres", () => {
  const kafka = kafkaRig();
  let [redis, postgres] = [];
  beforeAll(async () => {
    [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
  });
  afterAll(() => Promise.all([redis?.stop(), postgres?.stop()]));

  it.each([
    ["SQLite", () => openSqlite(join(scratchFolder(), "taxi.db"))],
    ["Postgres", async () => openPostgres(await postgres.freshDatabase())],
  ])("tells the stories with the warehouse on %s", { timeout: 180_000 }, async (_, open) => {
    const [scene, warehouse] = await Promise.all([kafka.freshTopics(), open()]);
    const gms = await startSandbox({ kafka: kafka.broker.brokers, topic: scene.topics.changes });
    onTestFinished(() => Promise.all([gms.close(), warehouse.close()]));
    await scene.create(scene.topics.metrics);
    const daemon = await spawnDaemon({
      ...scene.settings({ session_timeout: "10s" }),
      ...settingsFor(gms, warehouse),
      redis: { url: redis.url },
      postgres: { url: await postgres.freshDatabase() },
    });
    onTestFinished(() => daemon.stop());
    const send = (points) => scene.sendMetrics(points.map((point) => ({ value: JSON.stringify(point) })));

    expectAllStories(await play({ gms, warehouse, call: daemon.call, send }));
    expect(await daemon.call("status", {})).toMatchObject({ source: { kind: "kafka" }, deadLetters: 0 });
    expect(gms.requests).not.toHaveProperty(["GET /openapi/v1/events/poll"]);
    expect(await daemon.stop()).toBe(0);
  });
});
