import { setTimeout as sleep } from "node:timers/promises";
import { median, round, sumBy } from "es-toolkit";
import type { Pipeline } from "../../src/demo/pipeline.ts";
import { eventually } from "../../test/support/vigil.ts";
import type { Estate } from "../support/estate.ts";
import { raiseIncident } from "../support/incidents.ts";
import { drained, timed } from "../support/timing.ts";
import type { Alongside } from "./measure.ts";
import type { Backlog } from "./topic.ts";

const WARM_UPS = 3;
/** Quiet diagnoses are timed both before and after the drain, so that neither side of the ratio is the warmer. */
const QUIET_EACH_SIDE = 2;
const REST_MS = 200;

export const PIPELINES_PER_DRAIN = WARM_UPS + 2 * QUIET_EACH_SIDE + 2;

/** Times a diagnosis during Vigil's drain against quiet ones, and counts the jobs that the events caused. */
export function vigilsWork(
  url: string,
  estate: Estate,
  backlog: Backlog,
  pipelines: Pipeline[],
  facts: Record<string, number>,
): Alongside {
  const requests = (): number => sumBy(Object.values(estate.gms.requests), (count) => count);
  const diagnose = (): Promise<number> => timed(() => raiseIncident(url, estate.gms, pipelines.pop() as Pipeline));
  async function diagnoseQuietly(count: number): Promise<number[]> {
    const times: number[] = [];
    while (times.length < count) {
      times.push(await diagnose());
      await sleep(REST_MS);
    }
    return times;
  }
  const quiet: number[] = [];
  let [requestsBefore, busyMs] = [0, 0];

  return {
    async before() {
      await eventually(async () => (await fetch(`${url}/readyz`)).ok, 90_000);
      await diagnoseQuietly(WARM_UPS);
      await drained(estate);
      quiet.push(...(await diagnoseQuietly(QUIET_EACH_SIDE)));
      requestsBefore = requests();
      await backlog.release();
    },
    async during() {
      busyMs = await diagnose();
    },
    async after() {
      const [jobsMs, amidJobsMs] = await Promise.all([timed(() => drained(estate)), sleep(REST_MS).then(diagnose)]);
      facts["jobs done after a further, s"] = Math.round(jobsMs / 1000);
      facts["GMS requests"] = requests() - requestsBefore;
      const metrics = await (await fetch(`${url}/metrics`)).text();
      const counter = (name: string): number =>
        Number(new RegExp(`^vigil_${name}_total\\{handler="revalidate-memories".*\\} (\\d+)`, "m").exec(metrics)?.[1]);
      quiet.push(...(await diagnoseQuietly(QUIET_EACH_SIDE)));
      Object.assign(facts, {
        jobs: counter("jobs"),
        "entities checked": counter("job_keys"),
        "quiet diagnosis, ms": Math.round(median(quiet)),
        "diagnosis during the drain, ms": Math.round(busyMs),
        "during the drain, × a quiet one": round(busyMs / median(quiet), 2),
        "amid the jobs after it, × a quiet one": round(amidJobsMs / median(quiet), 2),
      });
    },
  };
}
