// Verdicts a second with one replica and with two, while GMS takes some milliseconds to answer.
//   npm run bench -- replicas [--tables 1000] [--latency 50]
import { parseArgs } from "node:util";
import { range, round } from "es-toolkit";
import { entry, shown, user } from "../test/support/catalog.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { cpuMicros } from "./drain/measure.ts";
import { tableUrn } from "./support/catalog.ts";
import { MEMORIES_PER_TABLE, memoryUrn, startEstate } from "./support/estate.ts";
import { drained, timed, until } from "./support/timing.ts";

const { values } = parseArgs({
  options: { tables: { type: "string", default: "1000" }, latency: { type: "string", default: "50" } },
});
const tables = Number(values.tables);
const memories = tables * MEMORIES_PER_TABLE;
const broker = await startKafka({ benchmark: true });
const estate = await startEstate({ memories, sandbox: { kafka: broker.brokers, latencyMs: Number(values.latency) } });
await estate.holdSweep(true);

/** Deprecates every table or takes that back, which changes the status of every memory. */
async function flip(deprecated: boolean): Promise<void> {
  estate.gms.ingest(
    range(tables).map((index) => entry(tableUrn(index), "deprecation", { deprecated, note: "", actor: user("etl") })),
  );
  for (const index of range(memories))
    await until(() => shown(estate.gms, memoryUrn(index)).status === (deprecated ? "SUSPECT" : "VALID"), 50);
}

const daemons = [];
const rates: number[] = [];
for (const replicas of [1, 2]) {
  daemons.push(await spawnDaemon(estate.settings));
  await drained(estate);
  const busy = (): number => daemons.reduce((sum, { child }) => sum + cpuMicros(child.pid as number), 0) / 1000;
  const [cpuBefore, sandboxBefore] = [busy(), process.cpuUsage()];
  let ms = 0;
  for (const deprecated of [true, false]) {
    ms += await timed(() => flip(deprecated));
    await drained(estate);
  }
  rates.push((2 * memories * 1000) / ms);
  const { user: inUser, system } = process.cpuUsage(sandboxBefore);
  const each = { daemons: (busy() - cpuBefore) / memories / 2, sandbox: (inUser + system) / 1000 / memories / 2 };
  console.log(
    `${replicas}: ${Math.round(rates.at(-1) as number)} verdicts/s; CPU for each: daemons ${round(each.daemons, 2)} ms, sandbox ${round(each.sandbox, 2)} ms`,
  );
}
console.log(`Two replicas against one: ${round((rates[1] as number) / (rates[0] as number), 2)}×`);
await Promise.all(daemons.map((daemon) => daemon.stop()));
await estate.close();
await broker.stop();
