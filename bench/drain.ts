// Drains one Snappy topic with each contender in turn. Linux only. After `npm run build`:
//   npx tsx bench/drain.ts [--events 1000000] [--watched 100000] [--relevant 0.01] [--only NAME,NAME]
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { range, sumBy } from "es-toolkit";
import { parseConfig } from "../src/config/load.ts";
import { openKafka } from "../src/events/kafka.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { CONTENDERS } from "./drain/contenders.ts";
import { measure, type Result } from "./drain/measure.ts";
import { fillTopic, PARTITIONS, TOPIC, watchedUrn } from "./drain/topic.ts";

const { values } = parseArgs({
  options: {
    events: { type: "string", default: "1000000" },
    watched: { type: "string", default: "100000" },
    relevant: { type: "string", default: "0.01" },
    only: { type: "string", default: Object.keys(CONTENDERS).join() },
  },
});
const workload = { events: Number(values.events), watched: Number(values.watched), relevant: Number(values.relevant) };
const chosen = Object.entries(CONTENDERS).filter(([name]) => values.only.split(",").includes(name));

const [broker, sandbox] = await Promise.all([startKafka({ benchmark: true }), startSandbox()]);
const client = openKafka(parseConfig({ kafka: { brokers: broker.brokers } }));
const dir = await mkdtemp(join(tmpdir(), "vigil-drain-"));
const results = new Map<string, Result>();
try {
  const admin = client.kafka.admin({ retry: { retries: 20 } });
  await admin.connect();
  await admin.createTopics({ topics: [{ topic: TOPIC, numPartitions: PARTITIONS }], waitForLeaders: false });
  const meanBytes = await fillTopic(client.kafka, workload);
  console.log(`${workload.events} records of ${Math.round(meanBytes)} bytes on average`);
  const urnFile = join(dir, "watched.txt");
  await writeFile(urnFile, range(workload.watched).map(watchedUrn).join("\n"));

  for (const [group, contender] of chosen) {
    const partitions = range(PARTITIONS).map((partition) => ({ partition, offset: "0" }));
    await admin.setOffsets({ groupId: group, topic: TOPIC, partitions });
    const committed = async (): Promise<number> => {
      const [topic] = await admin.fetchOffsets({ groupId: group, topics: [TOPIC] });
      return sumBy(topic?.partitions ?? [], ({ offset }) => Number(offset));
    };
    const entry = await contender({ workload, brokers: broker.brokers, gms: sandbox.url, group, dir, urnFile });
    results.set(group, await measure(entry, workload.events, committed).finally(entry.close));
  }
} finally {
  client.close();
  await Promise.all([broker.stop(), sandbox.close(), rm(dir, { recursive: true })]);
}

const rows = [...results].map(([name, { eventsPerSecond, cpuMicrosPerEvent, peakMegabytes }]) => {
  const ratios = ["datahub-actions", "kafkajs"].flatMap((other) => {
    const rate = results.get(other)?.eventsPerSecond;
    return rate ? [[`× ${other}`, +(eventsPerSecond / rate).toFixed(2)]] : [];
  });
  const figures = {
    "events/s": Math.round(eventsPerSecond),
    "CPU µs/event": +cpuMicrosPerEvent.toFixed(1),
    "peak MB": Math.round(peakMegabytes),
    ...Object.fromEntries(ratios),
  };
  return [name, figures];
});
console.table(Object.fromEntries(rows));
