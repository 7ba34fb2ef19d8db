// What each source costs on a quiet catalog: CPU while idle, time from one event to the intake, and time to stop.
//   npx tsx bench/drain-quiet.ts
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "es-toolkit";
import { parseConfig } from "../src/config/load.ts";
import { DataHub } from "../src/datahub/client.ts";
import type { Intake, Source } from "../src/events/event.ts";
import { startKafkaSource } from "../src/events/kafka.ts";
import { startPollSource } from "../src/events/poll.ts";
import { createLogger } from "../src/log.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { watchedUrn } from "./drain/topic.ts";

const EVENTS = 50;
/** Long enough for V8's one-off collection on going idle. */
const SETTLE_MS = 30_000;
const IDLE_MS = 20_000;

const log = createLogger("error");
let arrived = (): void => {};
const intake: Intake = { wants: () => true, accept: async () => arrived(), missedEvents: async () => {} };

/** The sandbox runs in this process, so its own work counts against the source. */
async function profile(brokers?: string[]): Promise<object> {
  const sandbox = await startSandbox({ kafka: brokers });
  const config = parseConfig({ datahub: { server: sandbox.url }, kafka: brokers && { brokers } });
  const datahub = new DataHub(config);
  const position = { load: async () => undefined, save: async () => {} };
  const source: Source = await (brokers
    ? startKafkaSource(config, intake, log)
    : startPollSource(datahub, intake, position, log));
  while (!source.health().ready) await sleep(20);

  const writes: number[] = [];
  const delays: number[] = [];
  for (let index = 0; index < EVENTS; index++) {
    const aspect = { json: { description: `version ${index}` } };
    const target = { entityType: "dataset", entityUrn: watchedUrn(0), aspectName: "datasetProperties" };
    const sentAt = performance.now();
    sandbox.ingest([{ ...target, changeType: "UPSERT", aspect }]);
    const arrival = new Promise<number>((resolve) => {
      arrived = () => resolve(performance.now());
    });
    await sandbox.settle();
    writes.push(performance.now() - sentAt);
    delays.push((await arrival) - sentAt);
    await sleep(50);
  }

  await sleep(SETTLE_MS);
  const before = process.cpuUsage();
  await sleep(IDLE_MS);
  const { user, system } = process.cpuUsage(before);
  const stoppingAt = performance.now();
  await source.stop();
  const stopMs = performance.now() - stoppingAt;
  await Promise.all([datahub.close(), sandbox.close()]);
  return {
    "the write alone, median ms": +median(writes).toFixed(1),
    "write to intake, median ms": +median(delays).toFixed(1),
    "idle % of a core": +((user + system) / IDLE_MS / 10).toFixed(2),
    "stop ms": Math.round(stopMs),
  };
}

const poll = await profile();
const broker = await startKafka();
console.table({ poll, kafka: await profile(broker.brokers).finally(broker.stop) });
