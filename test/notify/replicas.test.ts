import pMap from "p-map";
import { expect, onTestFinished, test } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, owners, schema, table, user } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { hasRedis, startRedis } from "../support/services/redis.ts";
import { eventually, quiet, spawnDaemon } from "../support/vigil.ts";

const ORDERS = table("shop.orders");

test.skipIf(!hasPostgres() || !hasRedis())(
  "two replicas announce 500 expiries once and their recovery once, while another channel hangs",
  { timeout: 240_000 },
  async () => {
    const proposals = [
      entry(ORDERS, "schemaMetadata", schema({ id: "INT" })),
      entry(ORDERS, "ownership", owners(user("oncall"))),
    ];
    const [sandbox, postgres, redis] = await Promise.all([startSandbox({ proposals }), startPostgres(), startRedis()]);
    const [slack, hung] = [await receiver(), await receiver(() => new Promise(() => {}))];
    const settings = {
      datahub: { server: sandbox.url },
      postgres: { url: postgres.url },
      redis: { url: redis.url },
      notifications: { slack: { url: slack.url }, webhook: { url: hung.url, secret: "A".repeat(32) } },
    };
    const replicas = await Promise.all([spawnDaemon(settings), spawnDaemon(settings)]);
    onTestFinished(async () => {
      await Promise.all(replicas.map((replica) => replica.stop("SIGKILL")));
      await Promise.all([sandbox.close(), postgres.stop(), redis.stop()]);
    });
    const record = (at) =>
      replicas[at % 2].call("record", { title: `Claim ${at}`, text: `Claim ${at}`, dependsOn: [ORDERS] });
    await pMap(Array(500).keys(), record, { concurrency: 8 });
    await quiet(replicas[0].call);

    for (const [at, removed] of [true, false].entries()) {
      sandbox.ingest([entry(ORDERS, "status", { removed })]);
      await eventually(() => slack.requests.length > at, 90_000);
    }
    expect(slack.bodies().map(({ text }) => text)).toEqual([
      "shop.orders: 500 memories expired",
      "shop.orders: 500 memories recovered",
    ]);
    expect(slack.requests[0].body).toContain("Owners: oncall");
    expect(hung.requests.length).toBeGreaterThan(0);
    expect(JSON.stringify([slack.requests, hung.requests])).not.toContain("Claim");
  },
);
