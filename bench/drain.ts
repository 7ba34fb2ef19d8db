// Drains one Snappy topic with each contender in turn, once for each share of relevant events. Linux only.
//   npm run bench -- drain [--events 1000000,400000] [--memories 100000] [--relevant 0.01,1] [--only NAME,NAME]
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { range, round, sumBy } from "es-toolkit";
import getPort from "get-port";
import { parseConfig } from "../src/config/load.ts";
import type { Pipeline } from "../src/demo/pipeline.ts";
import { openKafka } from "../src/events/kafka.ts";
import { startKafka } from "../test/support/services/kafka.ts";
import { scratchFolder } from "../test/support/vigil.ts";
import { CONTENDERS } from "./drain/contenders.ts";
import { type Alongside, measure, type Result } from "./drain/measure.ts";
import { fillTopic, PARTITIONS, TOPIC } from "./drain/topic.ts";
import { tableUrn } from "./support/catalog.ts";
import { startEstate } from "./support/estate.ts";
import { raiseIncident, stalledPipelines } from "./support/incidents.ts";
import { drained, timed } from "./support/timing.ts";

const { values } = parseArgs({
  options: {
    events: { type: "string", default: "1000000,400000" },
    memories: { type: "string", default: "100000" },
    relevant: { type: "string", default: "0.01,1" },
    only: { type: "string", default: Object.keys(CONTENDERS).join() },
  },
});
const shares = values.relevant.split(",").map(Number);
const chosen = Object.entries(CONTENDERS).filter(([name]) => values.only.split(",").includes(name));
const stalled = await stalledPipelines(shares.length);
const estate = await startEstate({ memories: Number(values.memories), sandbox: { proposals: stalled.catalog } });
await estate.holdSweep(true);
const [dir, port] = [scratchFolder(), await getPort()];
const urnFile = join(dir, "watched.txt");
await writeFile(urnFile, range(estate.tables).map(tableUrn).join("\n"));

/** Raises an incident while Vigil drains, then waits for the jobs that the events caused and counts them. */
function vigilsWork(pipeline: Pipeline, facts: Record<string, number>): Alongside {
  const url = `http://127.0.0.1:${port}`;
  const requests = (): number => sumBy(Object.values(estate.gms.requests), (count) => count);
  const before = requests();
  return {
    async during() {
      facts["diagnosis during it, ms"] = Math.round(await timed(() => raiseIncident(url, estate.gms, pipeline)));
    },
    async after() {
      facts["jobs done after a further, s"] = Math.round((await timed(() => drained(estate))) / 1000);
      const metrics = await (await fetch(`${url}/metrics`)).text();
      const counter = (name: string): number =>
        Number(new RegExp(`^vigil_${name}_total\\{handler="revalidate-memories".*\\} (\\d+)`, "m").exec(metrics)?.[1]);
      Object.assign(facts, {
        jobs: counter("jobs"),
        "entities checked": counter("job_keys"),
        "GMS requests": requests() - before,
      });
    },
  };
}

async function contest(events: number, relevant: number, pipeline: Pipeline): Promise<void> {
  const workload = { events, watched: estate.tables, relevant };
  const { brokers, stop } = await startKafka({ benchmark: true });
  const client = openKafka(parseConfig({ kafka: { brokers } }));
  const admin = client.kafka.admin({ retry: { retries: 20 } });
  await admin.connect();
  await admin.createTopics({ topics: [{ topic: TOPIC, numPartitions: PARTITIONS }], waitForLeaders: false });
  const meanBytes = Math.round(await fillTopic(client.kafka, workload));
  console.log(
    `${workload.events} records of ${meanBytes} bytes on average, ${relevant * 100}% of them about ${estate.tables} watched tables`,
  );

  const results = new Map<string, Result>();
  const facts = {};
  for (const [group, contender] of chosen) {
    await admin.setOffsets({
      groupId: group,
      topic: TOPIC,
      partitions: range(PARTITIONS).map((partition) => ({ partition, offset: "0" })),
    });
    const committed = async (): Promise<number> => {
      const [topic] = await admin.fetchOffsets({ groupId: group, topics: [TOPIC] });
      return sumBy(topic?.partitions ?? [], ({ offset }) => Number(offset));
    };
    const settings = { ...estate.settings, ...stalled.settings, http: { port } };
    const entry = await contender({ workload, brokers, gms: estate.gms.url, group, dir, urnFile, settings });
    results.set(
      group,
      await measure(entry, workload.events, committed, group === "vigil" ? vigilsWork(pipeline, facts) : undefined),
    );
  }
  client.close();
  await stop();

  const rows = [...results].map(([name, { eventsPerSecond, cpuMicrosPerEvent, peakMegabytes }]) => {
    const rivals = [...results].filter(([other]) => other !== "vigil");
    const ratios = rivals.map(([other, result]) => [`× ${other}`, round(eventsPerSecond / result.eventsPerSecond, 2)]);
    const figures = {
      "events/s": Math.round(eventsPerSecond),
      "CPU µs/event": round(cpuMicrosPerEvent, 1),
      "peak MB": Math.round(peakMegabytes),
    };
    return [name, { ...figures, ...Object.fromEntries(ratios) }];
  });
  console.table(Object.fromEntries(rows));
  console.log("Vigil:", facts);
}

const counts = values.events.split(",").map(Number);
for (const [at, share] of shares.entries())
  await contest((counts[at] ?? counts[0]) as number, share, stalled.pipelines[at] as Pipeline);
await estate.close();
