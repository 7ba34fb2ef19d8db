// The sweep, a change on Kafka until its memory is withdrawn, a crowded table and every call, at two sizes in one run.
//   npm run bench -- memories [--small 1000] [--large 100000] [--crowd 5000] [--aspect-cost 5]
import { parseArgs } from "node:util";
import { mapValues, omit, range, round } from "es-toolkit";
import { entry, schema, shown } from "../test/support/catalog.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { COLUMNS, tableUrn } from "./support/catalog.ts";
import { timeDecisions } from "./support/decisions.ts";
import { type Estate, MEMORIES_PER_TABLE, memoryUrn, startEstate } from "./support/estate.ts";
import { timeInterfaces } from "./support/interfaces.ts";
import { timeSweeps } from "./support/sweeps.ts";
import { drained, requestsDuring, spread, timed, until } from "./support/timing.ts";

const { values } = parseArgs({
  options: {
    small: { type: "string", default: "1000" },
    large: { type: "string", default: "100000" },
    crowd: { type: "string", default: "5000" },
    // The milliseconds that a real GMS on two cores takes for each aspect that it stores.
    "aspect-cost": { type: "string", default: "5" },
  },
});
const CHANGES = 200;

function drop({ gms }: Estate, index: number, ...columns: string[]): void {
  gms.ingest([entry(tableUrn(index), "schemaMetadata", schema(omit(COLUMNS, columns)))]);
}

/** Each change drops one more column of some table, until the memory on that column shows as expired. */
function withdrawals(estate: Estate): ReturnType<typeof spread> {
  const change = async (run: number): Promise<void> => {
    const [index, place] = [(run * 7919) % estate.tables, Math.floor(run / estate.tables) + 1];
    drop(estate, index, ...range(1, place + 1).map((n) => `col_${n}`));
    await until(() => shown(estate.gms, memoryUrn(index * MEMORIES_PER_TABLE + place)).status === "EXPIRED");
  };
  return spread(CHANGES, change, 40);
}

async function crowded(estate: Estate, crowd: number): Promise<object> {
  const urns = range(crowd).map((n) => memoryUrn(estate.tables * MEMORIES_PER_TABLE + n));
  let ms = 0;
  const requests = await requestsDuring(estate, async () => {
    drop(estate, estate.tables, "col_1");
    ms = await timed(async () => {
      for (const urn of urns) await until(() => shown(estate.gms, urn).status === "EXPIRED", 20);
    });
    await drained(estate);
  });
  return { memories: crowd, seconds: +(ms / 1000).toFixed(1), requests };
}

const kafka = await startKafka({ benchmark: true });
const sizes: Record<string, number>[] = [];
for (const [memories, crowd] of [
  [Number(values.small), 0],
  [Number(values.large), Number(values.crowd)],
] as const) {
  const estate = await startEstate({
    memories,
    crowd,
    sandbox: { kafka: kafka.brokers, topic: `changes-${memories}`, aspectCostMs: Number(values["aspect-cost"]) },
  });
  await estate.holdSweep(true);
  const daemon = await spawnDaemon(estate.settings, { nodeArgs: process.env.BENCH_NODE_ARGS?.split(" ") });
  console.log(`With ${memories} memories:`);
  await timeSweeps(estate, daemon.child.pid as number);
  const withdrawal = await withdrawals(estate);
  await drained(estate);
  if (crowd > 0) console.log("One crowded table:", await crowded(estate, crowd));
  const calls = { ...(await timeInterfaces(estate, daemon)), ...(await timeDecisions(estate, daemon)) };
  sizes.push({ "withdrawal p50": withdrawal.p50, "withdrawal p99": withdrawal.p99, ...calls });
  await daemon.stop();
  await estate.close();
}
await kafka.stop();
const [small = {}, large = {}] = sizes;
console.table(
  mapValues(small, (ms, name) => ({
    [`${values.small} memories, ms`]: ms,
    [`${values.large}, ms`]: large[name],
    "large ÷ small": round(Number(large[name]) / ms, 1),
  })),
);
