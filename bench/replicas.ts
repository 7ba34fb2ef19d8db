// Verdicts a second with one replica and with two, while GMS is so slow that it, and not this machine, is the limit.
//   npm run bench -- replicas [--tables 800] [--latency 800]
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { range, round, sum, sumBy } from "es-toolkit";
import { entry, shown, user } from "../test/support/catalog.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { tableUrn } from "./support/catalog.ts";
import { MEMORIES_PER_TABLE, memoryUrn, startEstate } from "./support/estate.ts";
import { cpuMicros } from "./support/process-usage.ts";
import { drained, until } from "./support/timing.ts";

const { values } = parseArgs({
  options: { tables: { type: "string", default: "800" }, latency: { type: "string", default: "800" } },
});
const tables = Number(values.tables);
/** Each round changes tables of its own, and so the status of this many memories. */
const memories = tables * MEMORIES_PER_TABLE;
const broker = await startKafka({ benchmark: true });
const estate = await startEstate({
  memories: 2 * memories,
  sandbox: { kafka: broker.brokers, latencyMs: Number(values.latency) },
});
await estate.holdSweep(true);

/** Deprecates a round's tables. Resolves to verdicts a second in DataHub: over the whole round, and once under way. */
async function deprecate(turn: number): Promise<{ whole: number; steady: number; ms: number }> {
  const started = performance.now();
  const deprecation = { deprecated: true, note: "", actor: user("etl") };
  estate.gms.ingest(range(tables).map((index) => entry(tableUrn(turn * tables + index), "deprecation", deprecation)));
  let waiting = range(memories).map((index) => memoryUrn(turn * memories + index));
  const reach = async (share: number): Promise<{ at: number; done: number }> => {
    await until(() => {
      waiting = waiting.filter((urn) => shown(estate.gms, urn).status !== "SUSPECT");
      return waiting.length <= memories * (1 - share);
    }, 500);
    return { at: performance.now(), done: memories - waiting.length };
  };
  // No number of replicas shortens the first job or the last, which in a round this short take a good part of it.
  const [from, to, end] = [await reach(0.1), await reach(0.9), await reach(1)];
  const ms = end.at - started;
  return { whole: (memories * 1000) / ms, steady: ((to.done - from.done) * 1000) / (to.at - from.at), ms };
}

const daemons: Awaited<ReturnType<typeof spawnDaemon>>[] = [];
const rates: { whole: number; steady: number }[] = [];

/** How many keys each replica's jobs have finished. */
function keysDone(): Promise<number[]> {
  return Promise.all(
    daemons.map(async ({ url }) => {
      const counters = (await (await fetch(`${url}/metrics`)).text()).matchAll(/^vigil_job_keys_total\S* (\d+)/gm);
      return sumBy([...counters], ([, keys]) => Number(keys));
    }),
  );
}

/** The CPU time of the daemons and the sandbox, in milliseconds. */
function cpuMs(): number {
  const { user: inUser, system } = process.cpuUsage();
  return (inUser + system + sumBy(daemons, ({ child }) => cpuMicros(child.pid as number))) / 1000;
}

for (const replicas of [1, 2]) {
  daemons.push(await spawnDaemon(estate.settings));
  await drained(estate);
  const [cpuBefore, keysBefore] = [cpuMs(), await keysDone()];
  const { ms, whole, steady } = await deprecate(replicas - 1);
  rates.push({ whole, steady });
  const busy = Math.round((100 * (cpuMs() - cpuBefore)) / ms / availableParallelism());
  await drained(estate);
  const keys = (await keysDone()).map((done, at) => done - (keysBefore[at] as number));
  const shares = keys.map((done) => `${Math.round((100 * done) / sum(keys))}%`).join(" and ");
  console.log(
    `${replicas}: ${Math.round(steady)} verdicts/s under way, ${Math.round(whole)} over all ${Math.round(ms / 1000)} s; shares of the work: ${shares}; the daemons and the sandbox used ${busy}% of the machine`,
  );
}
const gain = (rate: "whole" | "steady"): number => round((rates[1]?.[rate] ?? 0) / (rates[0]?.[rate] ?? 0), 2);
console.log(`Two replicas against one: ${gain("steady")}× from 10% to 90% of the verdicts, ${gain("whole")}× over all`);
await Promise.all(daemons.map((daemon) => daemon.stop()));
await estate.close();
await broker.stop();
