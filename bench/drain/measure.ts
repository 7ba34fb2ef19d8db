import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CLEAN_ENV } from "../../test/support/vigil.ts";
import { cpuMicros, peakMegabytes } from "../support/process-usage.ts";
import type { Entry } from "./contenders.ts";

export interface Result {
  eventsPerSecond: number;
  cpuMicrosPerEvent: number;
  peakMegabytes: number;
}

export interface Alongside {
  /** Awaited once the process has started, before any commit is expected. */
  before(): Promise<unknown>;
  /** Started at the first commit. */
  during(): Promise<unknown>;
  /** Awaited before the process is stopped. Peak memory includes it. */
  after(): Promise<unknown>;
}

const LOOK_EVERY_MS = 50;
const STALLED_MS = 90_000;

/** Times one process from outside, from its group's first commit until `events` are committed, so that start-up does not count. */
export async function measure(
  entry: Entry,
  events: number,
  committed: () => Promise<number>,
  alongside?: Alongside,
): Promise<Result> {
  const [program = "", ...args] = entry.command;
  const child = spawn(program, args, { env: entry.env ?? CLEAN_ENV });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output = (output + chunk).slice(-3000);
    });
  }
  await once(child, "spawn");
  const exited = once(child, "exit");
  const pid = child.pid as number;
  const mark = (done: number) => ({ done, at: performance.now(), cpu: cpuMicros(pid) });
  try {
    await alongside?.before();
    let last = mark(0);
    let first = last;
    let during: Promise<unknown> | undefined;
    while (last.done < events) {
      await sleep(LOOK_EVERY_MS);
      const done = await committed();
      if (child.exitCode !== null || performance.now() - last.at > STALLED_MS) {
        throw new Error(`${program} stopped after ${done} events:\n${output}`);
      }
      if (done > last.done) last = mark(done);
      if (first.done === 0) first = last;
      if (done > 0) during ??= alongside?.during();
    }
    await during;
    await alongside?.after();
    const timed = last.done - first.done;
    if (timed === 0) throw new Error("too few events to time");
    return {
      eventsPerSecond: (timed * 1000) / (last.at - first.at),
      cpuMicrosPerEvent: (last.cpu - first.cpu) / timed,
      peakMegabytes: peakMegabytes(pid),
    };
  } finally {
    child.kill("SIGTERM");
    const impatience = setTimeout(() => child.kill("SIGKILL"), 10_000);
    await exited;
    clearTimeout(impatience);
  }
}
