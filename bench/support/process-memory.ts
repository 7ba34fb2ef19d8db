import { readdirSync, readFileSync } from "node:fs";
import { sum } from "es-toolkit";
import { peakMegabytes } from "./process-usage.ts";

const LOOK_EVERY_MS = 20;

function descendantsOf(pid: number): number[] {
  const lists = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8"),
  );
  const children = lists.join(" ").match(/\d+/g)?.map(Number) ?? [];
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

/**
 * Watches every process that this one starts from now on, with their own children. `peak` adds up the peak of each, in
 * megabytes, so one that has already ended still counts.
 */
export function watchNewProcesses(): { peak(): number; stop(): void } {
  const peaks = new Map<number, number>();
  const look = (): void => {
    try {
      for (const pid of descendantsOf(process.pid).filter((pid) => !earlier.has(pid)))
        peaks.set(pid, peakMegabytes(pid) || (peaks.get(pid) ?? 0));
    } catch {
      // A process or a thread ended while it was being read.
    }
  };
  const earlier = new Set(descendantsOf(process.pid));
  const timer = setInterval(look, LOOK_EVERY_MS);
  return {
    peak() {
      look();
      return sum([...peaks.values()]);
    },
    stop: () => clearInterval(timer),
  };
}
