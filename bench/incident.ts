// The demo's incident, from a metric on Kafka to the verdict in DataHub; then the diagnosis interfaces; then idling.
//   npm run bench -- incident
import { setTimeout as sleep } from "node:timers/promises";
import { round } from "es-toolkit";
import { dateOf } from "../src/base/dates.ts";
import { parseConfig } from "../src/config/load.ts";
import type { Pipeline } from "../src/demo/pipeline.ts";
import { openKafka } from "../src/events/kafka.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon, vigil } from "../test/support/vigil.ts";
import { cpuMicros } from "./drain/measure.ts";
import { startEstate } from "./support/estate.ts";
import { alarmFor, blamed, stalledPipelines, YESTERDAY } from "./support/incidents.ts";
import { drained, type Spread, spread, timed } from "./support/timing.ts";

const INCIDENTS = 20;
/** Long enough for V8's one-off collection on going idle. */
const SETTLE_MS = 40_000;
const IDLE_MS = 60_000;

const [broker, stalled] = await Promise.all([startKafka({ benchmark: true }), stalledPipelines(INCIDENTS + 3)]);
const estate = await startEstate({ memories: 1000, sandbox: { kafka: broker.brokers, proposals: stalled.catalog } });
const daemon = await spawnDaemon({ ...estate.settings, ...stalled.settings });
const { call, config } = daemon;
const client = openKafka(parseConfig({ kafka: { brokers: broker.brokers } }));
const producer = client.kafka.producer();
await producer.connect();
await drained(estate);

async function incident(copy: number): Promise<void> {
  const pipeline = stalled.pipelines[copy] as Pipeline;
  await producer.send({ topic: "ModelMetrics_v1", messages: [{ value: alarmFor(pipeline) }] });
  await blamed(estate.gms, pipeline);
}

console.log(`The daemon's first incident: ${Math.round(await timed(() => incident(0)))} ms`);
const rows: Record<string, Spread> = {
  "metric to verdict in DataHub": await spread(INCIDENTS, (run) => incident(run + 1), 500),
};
const { model } = stalled.pipelines[0] as Pipeline;
const [from, to] = [dateOf(YESTERDAY - 29), dateOf(YESTERDAY)];
const id = (await call("diagnoses", { model })).diagnoses[0]?.id ?? "";
const calls: [name: string, runs: number, work: () => Promise<unknown>][] = [
  ["HTTP diagnose", 30, () => call("diagnose", { urn: model, asOf: to })],
  ["HTTP list diagnoses", 100, () => call("diagnoses", {})],
  ["HTTP explain diagnosis", 100, () => call("explainDiagnosis", { id })],
  ["HTTP list guards", 100, () => call("guards", {})],
  ["HTTP replay, 30 days", 20, () => call("replay", { model, from, to })],
  ["vigil diagnose", 10, () => vigil(["diagnose", model, "--as-of", to, "--config", config])],
  ["vigil replay, 30 days", 10, () => vigil(["replay", model, "--from", from, "--to", to, "--config", config])],
  ["vigil status", 10, () => vigil(["status", "--config", config])],
  ["vigil doctor", 5, () => vigil(["doctor", "--config", config])],
];
for (const [name, runs, work] of calls) rows[name] = await spread(runs, work);
console.table(rows);
client.close();

const embedded = await spawnDaemon({ datahub: { server: estate.gms.url } }, { args: ["--dry-run"] });
await sleep(SETTLE_MS);
const idlers = Object.entries({ "on Kafka, Redis and Postgres": daemon, embedded }).map(([name, { child }]) => ({
  name,
  pid: child.pid as number,
}));
const before = idlers.map(({ pid }) => cpuMicros(pid));
await sleep(IDLE_MS);
for (const [at, { name, pid }] of idlers.entries())
  console.log(`Idle, ${name}: ${round((cpuMicros(pid) - (before[at] as number)) / IDLE_MS / 10, 2)}% of a core`);
await Promise.all([daemon.stop(), embedded.stop()]);
await estate.close();
await broker.stop();
