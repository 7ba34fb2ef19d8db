import { range } from "es-toolkit";
import { expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { checkServices } from "../../src/doctor/service-checks.ts";
import { hasPgBouncer, startPgBouncer } from "../support/services/pgbouncer.ts";
import { hasRedis, redisCall, startRedis, startRedisCluster, startRedisSentinel } from "../support/services/redis.ts";
import { scratchFolder } from "../support/vigil.ts";

async function checked(name, settings) {
  const checks = await Promise.all(checkServices(parseConfig(settings, scratchFolder())));
  return checks.find((check) => check.name === name);
}

const saying = (status, text) => ({ status, detail: expect.stringContaining(text) });

test.skipIf(!hasRedis())("it checks every shard of a Redis Cluster", async () => {
  const { settings, urls, nodes, stop } = await startRedisCluster();
  onTestFinished(stop);
  expect(await checked("Redis", { redis: settings })).toMatchObject(saying("ok", "a cluster of 3 shards"));
  await redisCall(urls[2], "config", "set", "maxmemory-policy", "allkeys-lru");
  expect(await checked("Redis", { redis: settings })).toMatchObject(saying("warn", "allkeys-lru"));
  await nodes[1].down();
  // The client asks a random node whether the cluster is up, so some of these ask the one that is down.
  const checks = await Promise.all(range(20).map(() => checked("Redis", { redis: settings })));
  for (const check of checks) expect(check).toMatchObject(saying("fail", new URL(urls[1]).host));
});

test.skipIf(!hasRedis())("it gives up on a cluster that is down, and on a server that never answers", async () => {
  const [cluster, paused] = [await startRedisCluster(), await startRedis()];
  onTestFinished(() => Promise.all([cluster.stop(), paused.stop()]));
  for (const url of cluster.urls) await redisCall(url, "cluster", "delslots", "0");
  await redisCall(paused.url, "client", "pause", "600000", "all");
  const checks = await Promise.all([cluster.settings, { url: paused.url }].map((redis) => checked("Redis", { redis })));
  expect(checks).toMatchObject([saying("fail", "the cluster was not up"), saying("fail", "not ready")]);
});

test.skipIf(!hasRedis())("it finds the primary through sentinels, and names the usual mistakes", async () => {
  const { settings, stop } = await startRedisSentinel();
  onTestFinished(stop);
  const check = (changes) => checked("Redis", { redis: { ...settings, ...changes } });
  expect(await check({})).toMatchObject(saying("ok", "Queues through the sentinels"));
  expect(await check({ url: "redis://other" })).toMatchObject({ status: "fail" });
  expect(await check({ sentinel_password: "wrong" })).toMatchObject(saying("fail", "WRONGPASS"));
  expect(await check({ url: `redis://:s3cret@${settings.sentinels[0]}`, sentinels: undefined })).toMatchObject({
    ...saying("fail", "is a sentinel"),
    fix: expect.stringContaining("set redis.sentinels"),
  });
  expect(() => parseConfig({ redis: { ...settings, sentinels: ["redis://a:1"] } })).toThrow("host:port");
});

test.skipIf(!hasPgBouncer())("it passes Postgres behind PgBouncer", async () => {
  const { url, stop } = await startPgBouncer("transaction");
  onTestFinished(stop);
  expect(await checked("Postgres", { postgres: { url } })).toMatchObject(saying("ok", "through a pooler"));
});
