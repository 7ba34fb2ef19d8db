// The share of a core that a daemon uses while nothing happens, in both modes at once. Linux only.
//   npm run bench -- idle [--seconds 60]
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { round } from "es-toolkit";
import { startSandbox } from "../src/sandbox/server.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { spawnDaemon } from "../test/support/vigil.ts";
import { startEstate } from "./support/estate.ts";
import { cpuMicros } from "./support/process-usage.ts";

/** Long enough for the collections that V8 makes once, within 100 seconds of going idle. */
const SETTLE_MS = 120_000;

const { values } = parseArgs({ options: { seconds: { type: "string", default: "60" } } });
const idleMs = Number(values.seconds) * 1000;
const broker = await startKafka();
const estate = await startEstate({ memories: 1000, sandbox: { kafka: broker.brokers } });
// One installation owns a DataHub, so the embedded daemon needs its own.
const gms = await startSandbox();
const daemons = Object.entries({
  embedded: await spawnDaemon({ datahub: { server: gms.url } }),
  "on Kafka, Redis and Postgres": await spawnDaemon(estate.settings),
});
const used = (): number[] => daemons.map(([, { child }]) => cpuMicros(child.pid as number));

await sleep(SETTLE_MS);
const before = used();
await sleep(idleMs);
for (const [at, micros] of used().entries())
  console.log(`Idle, ${daemons[at]?.[0]}: ${round((micros - (before[at] as number)) / idleMs / 10, 2)}% of a core`);
await Promise.all(daemons.map(([, daemon]) => daemon.stop()));
await Promise.all([estate.close(), gms.close()]);
await broker.stop();
