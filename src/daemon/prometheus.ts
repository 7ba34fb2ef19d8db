import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { JobReport } from "../jobs/runner.ts";
import type { Status } from "./status.ts";

export interface Prometheus {
  countJob(report: JobReport): void;
  render(status: Status): Promise<{ contentType: string; text: string }>;
}

export function createPrometheus(): Prometheus {
  const registry = new Registry();
  const registers = [registry];
  // Sampling the event loop every 10 ms, the default, would be most of an idle daemon's CPU.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
  const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name: `vigil_${name}`, help, labelNames, registers });
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name: `vigil_${name}_total`, help, labelNames, registers });

  const jobs = counter("jobs", "Job runs, by how they ended", ["handler", "outcome"]);
  const keys = counter("job_keys", "Keys whose work is done", ["handler"]);
  const seconds = new Histogram({
    name: "vigil_job_seconds",
    help: "How long job runs take",
    labelNames: ["handler"],
    registers,
  });
  const consumed = counter("events_consumed", "Records read, relevant or not");
  const ready = gauge("ready", "1 while this replica is consuming events and running jobs");
  const lag = gauge("consumer_lag", "Records not yet read");
  const due = gauge("due_keys", "Keys that are due or in a job", ["handler"]);
  const oldest = gauge("oldest_due_seconds", "How long the oldest due key has waited", ["handler"]);
  const dead = gauge("dead_letters", "Dead letters in the ledger");
  const slow = gauge("slow_writes", "Writes that GMS times out on");
  const memories = gauge("memories", "Memories, by status", ["status"]);

  return {
    countJob({ handler, outcome, ...run }) {
      jobs.inc({ handler, outcome });
      seconds.observe({ handler }, run.seconds);
      if (outcome === "done") keys.inc({ handler }, run.keys);
    },
    async render(status) {
      for (const metric of [consumed, lag, due, oldest, memories]) metric.reset();
      ready.set(Number(status.ready));
      consumed.inc(status.source?.consumed ?? 0);
      lag.set(status.source?.lag ?? 0);
      dead.set(status.deadLetters ?? Number.NaN);
      slow.set(status.slowWrites ?? Number.NaN);
      for (const { handler, waiting, active, oldestSeconds } of status.queues) {
        due.set({ handler }, waiting + active);
        oldest.set({ handler }, oldestSeconds);
      }
      for (const [name, count] of Object.entries(status.memories ?? {})) memories.set({ status: name }, count);
      return { contentType: registry.contentType, text: await registry.metrics() };
    },
  };
}
