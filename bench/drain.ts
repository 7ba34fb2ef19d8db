// Drains one Snappy topic with each contender in turn, once for each share of relevant events. Vigil first drains a tenth
// of the first topic over a tenth of the memories, to show how its memory grows. Linux only.
//   npm run bench -- drain [--events 3000000,2000000] [--memories 100000] [--relevant 0.01,1] [--only NAME,NAME]
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { range, round, sumBy } from "es-toolkit";
import getPort from "get-port";
import { parseConfig } from "../src/config/load.ts";
import { openKafka } from "../src/events/kafka.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { scratchFolder } from "../test/support/vigil.ts";
import { PIPELINES_PER_DRAIN, vigilsWork } from "./drain/alongside.ts";
import { CONTENDERS } from "./drain/contenders.ts";
import { measure, type Result } from "./drain/measure.ts";
import { fillTopic, PARTITIONS } from "./drain/topic.ts";
import { tableUrn } from "./support/catalog.ts";
import { type Estate, startEstate } from "./support/estate.ts";
import { stalledPipelines } from "./support/incidents.ts";

/** datahub-actions would take minutes over a whole topic, and its rate is steady, so it is timed on this many. */
const ACTIONS_EVENTS = 30_000;

const { values } = parseArgs({
  options: {
    // Enough for over 30 seconds, so that the jobs, which wait for a backlog for only so long, take their turns.
    events: { type: "string", default: "3000000,2000000" },
    memories: { type: "string", default: "100000" },
    relevant: { type: "string", default: "0.01,1" },
    only: { type: "string", default: Object.keys(CONTENDERS).join() },
  },
});
const [counts, only] = [values.events.split(",").map(Number), values.only.split(",")];
const rounds = values.relevant.split(",").map((share, at) => ({
  events: (counts[at] ?? counts[0]) as number,
  relevant: Number(share),
}));
type Round = (typeof rounds)[number];

const [broker, stalled] = await Promise.all([
  startKafka({ benchmark: true }),
  stalledPipelines((rounds.length + 1) * PIPELINES_PER_DRAIN),
]);
const { brokers } = broker;
const client = openKafka(parseConfig({ kafka: { brokers } }));
const admin = client.kafka.admin({ retry: { retries: 20 } });
await admin.connect();
const [dir, port] = [scratchFolder(), await getPort()];
let topics = 0;

function print(results: Map<string, Result>): void {
  const rivals = [...results].filter(([name]) => name !== "vigil");
  const rows = [...results].map(([name, { eventsPerSecond, cpuMicrosPerEvent, peakMegabytes }]) => {
    const ratios = rivals.map(([other, result]) => [`× ${other}`, round(eventsPerSecond / result.eventsPerSecond, 2)]);
    const figures = {
      "events/s": Math.round(eventsPerSecond),
      "CPU µs/event": round(cpuMicrosPerEvent, 1),
      "peak MB": peakMegabytes,
    };
    return [name, { ...figures, ...Object.fromEntries(ratios) }];
  });
  console.table(Object.fromEntries(rows));
}

/** Resolves to Vigil's result, if it took part. */
async function contest(estate: Estate, { events, relevant }: Round, names: string[]): Promise<Result | undefined> {
  const topic = `changes-${++topics}`;
  const workload = { topic, events, watched: estate.tables, relevant };
  const urnFile = join(dir, "watched.txt");
  await writeFile(urnFile, range(estate.tables).map(tableUrn).join("\n"));
  await admin.createTopics({ topics: [{ topic, numPartitions: PARTITIONS }], waitForLeaders: false });
  const backlog = await fillTopic(client.kafka, workload);
  console.log(
    `\n${events} records of ${Math.round(backlog.meanBytes)} bytes on average, ${relevant * 100}% of them about ${estate.tables} watched tables`,
  );
  if (!names.includes("vigil")) await backlog.release();

  const results = new Map<string, Result>();
  const facts = {};
  for (const [name, contender] of Object.entries(CONTENDERS).filter(([name]) => names.includes(name))) {
    const group = `${name}-${topics}`;
    const partitions = range(PARTITIONS).map((partition) => ({ partition, offset: "0" }));
    await admin.setOffsets({ groupId: group, topic, partitions });
    const committed = async (): Promise<number> => {
      const [offsets] = await admin.fetchOffsets({ groupId: group, topics: [topic] });
      return sumBy(offsets?.partitions ?? [], ({ offset }) => Number(offset));
    };
    const settings = { ...estate.settings, ...stalled.settings, http: { port } };
    const entry = await contender({ workload, brokers, gms: estate.gms.url, group, dir, urnFile, settings });
    const url = `http://127.0.0.1:${port}`;
    const alongside = name === "vigil" ? vigilsWork(url, estate, backlog, stalled.pipelines, facts) : undefined;
    // A consumer that filters early may not commit the last records, which it drops.
    const timedEvents = name === "datahub-actions" ? Math.min(ACTIONS_EVENTS, events / 2) : events;
    results.set(name, await measure(entry, timedEvents, committed, alongside));
  }
  print(results);
  if (results.has("vigil")) console.log("Vigil:", facts);
  return results.get("vigil");
}

/** Resolves to Vigil's peak memory in the first round. */
async function overMemories(memories: number, some: Round[], names: string[]): Promise<number | undefined> {
  const estate = await startEstate({ memories, sandbox: { proposals: stalled.catalog } });
  await estate.holdSweep(true);
  const results: (Result | undefined)[] = [];
  for (const each of some) results.push(await contest(estate, each, names));
  await estate.close();
  return results[0]?.peakMegabytes;
}

const memories = Number(values.memories);
const tenth = rounds.slice(0, 1).map(({ events, relevant }) => ({ events: events / 10, relevant }));
const small = only.includes("vigil") ? await overMemories(memories / 10, tenth, ["vigil"]) : undefined;
const large = await overMemories(memories, rounds, only);
if (small && large) {
  console.log(
    `\nPeak memory at ten times the events and the memories: ${large} MB against ${small} MB, ${round(large / small, 2)}×`,
  );
}
client.close();
await broker.stop();
