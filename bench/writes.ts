// What a mass expiry and a recording cost, on a sandbox that takes as long as a real GMS on two cores.
//   npm run bench -- writes [--memories 300] [--against OTHER/dist/src/cli/main.js] [--gms URL --kafka BROKER]
// With --against, another build of Vigil runs first. --gms names a disposable DataHub to use in place of the sandbox.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { range, round, sumBy, uniq } from "es-toolkit";
import pMap from "p-map";
import { parseConfig } from "../src/config/load.ts";
import type { Entity } from "../src/datahub/aspects.ts";
import { DataHub } from "../src/datahub/client.ts";
import { PROPERTIES } from "../src/datahub/vocabulary.ts";
import { readShown } from "../src/memory/shown.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { column, owners, schema, table, upstreams, user } from "../test/support/catalog.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { startPostgres } from "../test/support/services/postgres.ts";
import { startRedis } from "../test/support/services/redis.ts";
import { quiet, spawnDaemon, VIGIL } from "../test/support/vigil.ts";
import { COLUMNS, prose, randoms } from "./support/catalog.ts";
import { spread, timed, until } from "./support/timing.ts";

const { values } = parseArgs({
  options: {
    memories: { type: "string", default: "300" },
    against: { type: "string" },
    gms: { type: "string" },
    kafka: { type: "string" },
  },
});
const REAL_COSTS = { latencyMs: 20, aspectCostMs: 5 };
/** So long that a call's time, divided by it, is its number of round trips. */
const COUNTING_LATENCY_MS = 400;
const AUDIT_ASPECTS = ["documentInfo", "documentSettings", "subTypes", "browsePathsV2"];

const [postgres, redis] = await Promise.all([startPostgres({ fsync: true }), startRedis()]);
const kafka = values.kafka ? undefined : await startKafka({ benchmark: true });
const brokers = kafka?.brokers ?? [values.kafka];
const sandbox = values.gms ? undefined : await startSandbox({ kafka: brokers });
const server = values.gms ?? sandbox?.url;
const datahub = new DataHub(parseConfig({ datahub: { server } }));
const random = randoms(3);

const charge = (costs: Partial<typeof REAL_COSTS>): unknown =>
  sandbox && Object.assign(sandbox.costs, { latencyMs: 0, aspectCostMs: 0 }, costs);
const write = (urn: string, aspect: string, value: object): Promise<void> => datahub.propose([{ urn, aspect, value }]);
const claimOn = (urn: string) => ({ title: prose(random, 5), text: prose(random, 40), dependsOn: [urn] });
const versionsIn = (entities: Iterable<Entity>): number =>
  sumBy([...entities], ({ stamps }) => sumBy(Object.values(stamps), (stamp) => Number(stamp?.version)));

/** A new table with an owner, and this many tables above it in a chain. */
async function newTable(above: number): Promise<string> {
  const urn = table(`bench.marts.t_${randomUUID().slice(0, 8)}`);
  await write(urn, "schemaMetadata", schema(COLUMNS));
  await write(urn, "ownership", owners(user("bench")));
  if (above > 0) await write(urn, "upstreamLineage", upstreams(await newTable(above - 1)));
  return urn;
}

/** Waits until every document passes a test. Only one is polled, so that the waiting hardly loads GMS. */
async function untilAll(urns: string[], aspect: string, holds: (entity: Entity) => unknown): Promise<void> {
  const failing = async (some: string[]): Promise<string[]> =>
    [...(await datahub.read(some, [aspect])).values()].filter((entity) => !holds(entity)).map(({ urn }) => urn);
  for (let left = urns; left.length > 0; left = await failing(left))
    await until(async () => (await failing(left.slice(-1))).length === 0, 50);
}

type Call = Awaited<ReturnType<typeof spawnDaemon>>["call"];

async function massExpiry(call: Call, count: number): Promise<Record<string, number>> {
  charge({});
  const urn = await newTable(1);
  const record = async (at: number): Promise<string> =>
    (await call("record", claimOn(at % 2 ? urn : column(urn, "col_1")))).urn;
  const urns = await pMap(range(count), record, { concurrency: 4 });
  // The second look at each new memory comes five seconds after it.
  await sleep(6000);
  await quiet(call, 600_000);
  const before = versionsIn((await readShown(datahub, urns)).values());
  charge(REAL_COSTS);
  await write(urn, "schemaMetadata", schema({ col_0: COLUMNS.col_0 }));
  const withdrawn = await timed(() =>
    untilAll(urns, "documentInfo", ({ aspects }) => aspects.documentInfo?.status.state === "UNPUBLISHED"),
  );
  const marked = await timed(() =>
    untilAll(urns, "structuredProperties", ({ aspects }) =>
      aspects.structuredProperties?.properties.some(
        ({ propertyUrn, values }) => propertyUrn === PROPERTIES.status && values[0]?.string === "EXPIRED",
      ),
    ),
  );
  await quiet(call, 600_000);
  charge({});
  const audits = await pMap(urns, async (one) => (await call("explain", { urn: one })).history[0].auditUrn, {
    concurrency: 4,
  });
  const stored = [await readShown(datahub, urns), await datahub.read(uniq(audits), AUDIT_ASPECTS)];
  return {
    "aspects stored for each memory": round((sumBy(stored, (read) => versionsIn(read.values())) - before) / count, 2),
    "until the last is withdrawn, s": round(withdrawn / 1000, 1),
    "until the last is marked, s": round((withdrawn + marked) / 1000, 1),
  };
}

async function recording(call: Call): Promise<Record<string, number>> {
  const [watched, shallow, deep] = [await newTable(3), await newTable(1), await newTable(3)];
  await call("record", claimOn(watched));
  charge(REAL_COSTS);
  const floor = await spread(20, (run) => write(watched, "datasetProperties", { description: `Run ${run}` }), 100);
  const { p50 } = await spread(20, () => call("record", claimOn(watched)), 300);
  const figures: Record<string, number> = { "one write, ms": floor.p50, "recording, ms": p50 };
  const cases = { "a watched table": watched, "a new table, 1 hop deep": shallow, "a new table, 3 hops deep": deep };
  charge({ latencyMs: COUNTING_LATENCY_MS });
  for (const [name, urn] of sandbox ? Object.entries(cases) : [])
    figures[`round trips on ${name}`] = Math.floor(
      (await timed(() => call("record", claimOn(urn)))) / COUNTING_LATENCY_MS,
    );
  charge({});
  return figures;
}

const builds = Object.entries({ ...(values.against && { other: values.against }), this: VIGIL });
const settings = {
  datahub: { server },
  postgres: { url: postgres.url },
  redis: { url: redis.url },
  kafka: { brokers, group_id: `vigil-${Date.now()}` },
};
const rows: Record<string, Record<string, number>> = {};
for (const [name, command] of builds) {
  const daemon = await spawnDaemon(settings, { command });
  const figures = { ...(await massExpiry(daemon.call, Number(values.memories))), ...(await recording(daemon.call)) };
  await daemon.stop();
  for (const [measure, figure] of Object.entries(figures)) {
    const other = rows[measure]?.other;
    rows[measure] = { ...rows[measure], [name]: figure, ...(other && { "other ÷ this": round(other / figure, 1) }) };
  }
}
console.table(rows);
await Promise.all([datahub.close(), sandbox?.close()]);
await Promise.all([kafka?.stop(), postgres.stop(), redis.stop()]);
