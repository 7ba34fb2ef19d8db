import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { median, range } from "es-toolkit";
import { framed, pastRecords, toGms } from "./faults.ts";

const EVENTS_PER_SECOND = 200;
const MAX_GROWTH = 1.15;

const residentMb = ({ child }) => Number(execFileSync("ps", ["-o", "rss=", "-p", `${child.pid}`])) / 1024;

/** GMS drops every connection for the whole stream, while events and metric points keep coming. */
export const outageOf = (seconds) => ({
  name: "gms-down",
  at: 0,
  async inject(harness, random) {
    const { proxy, replicas, topics, pipelines, remarks, violations } = harness;
    const rule = proxy.add(toGms, () => undefined);
    const [samples, watched] = [[], replicas.running];
    for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(1000)) {
      const records = await pastRecords(harness);
      await topics.send(
        "changes",
        range(EVENTS_PER_SECOND).map(() => framed(random.pick(records))),
      );
      const point = { metric: "requests", value: 100, timestamp: new Date().toISOString() };
      await topics.sendMetrics(pipelines.map(({ model }) => ({ ...point, modelUrn: model })));
      samples.push(Math.max(...watched.map(residentMb)));
    }
    rule.remove();
    const quarters = range(4).map((n) =>
      median(samples.filter((_, at) => Math.floor((4 * at) / samples.length) === n)),
    );
    remarks.push(`${samples.length * EVENTS_PER_SECOND} events and ${rule.hits} dropped calls during the outage`);
    remarks.push(`the larger replica's memory in each quarter of it: ${quarters.map(Math.round).join(", ")} MB`);
    // The first quarter is the heap growing to its working size.
    if (quarters[3] > quarters[1] * MAX_GROWTH) violations.push("flat memory: it grew during the outage");
  },
});
