import { setTimeout as sleep } from "node:timers/promises";
import type { Estate } from "./estate.ts";

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export interface Spread {
  p50: number;
  p99: number;
}

/** Milliseconds that runs take, one after another, after a tenth as many to warm up. */
export async function spread(runs: number, work: (run: number) => Promise<unknown>, restMs = 0): Promise<Spread> {
  const warmUp = Math.ceil(runs / 10);
  const times: number[] = [];
  for (let run = 0; run < warmUp + runs; run++) {
    times.push(await timed(() => work(run)));
    if (restMs > 0) await sleep(restMs);
  }
  const sorted = times.slice(warmUp).sort((a, b) => a - b);
  const at = (share: number): number => +(sorted[Math.ceil(share * runs) - 1] as number).toFixed(1);
  return { p50: at(0.5), p99: at(0.99) };
}

export async function until(holds: () => unknown, everyMs = 1, timeoutMs = 1_800_000): Promise<void> {
  for (const deadline = Date.now() + timeoutMs; !(await holds()); await sleep(everyMs)) {
    if (Date.now() > deadline) throw new Error(`never became true: ${holds}`);
  }
}

/** Waits until no work has been due for a second. A held sweep does not count. */
export async function drained({ ledger }: Estate): Promise<void> {
  let calm = 0;
  const due =
    "select from due_work where due_at <= now() and (handler <> 'sweep' or job_id in (select id from open_jobs) or job_id is null) limit 1";
  await until(async () => {
    calm = (await ledger.query(due)).length === 0 ? calm + 1 : 0;
    return calm > 10;
  }, 100);
}

/** How many requests the sandbox gets while some work runs, by route. */
export async function requestsDuring({ gms }: Estate, work: () => Promise<unknown>): Promise<Record<string, number>> {
  const before = { ...gms.requests };
  await work();
  const counts = Object.entries(gms.requests).map(([route, count]) => [route, count - (before[route] ?? 0)] as const);
  return Object.fromEntries(counts.filter(([, count]) => count > 0));
}
