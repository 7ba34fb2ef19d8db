import { readFileSync } from "node:fs";

// What a process has used, as Linux reports it.

/** Linux counts a process's time in hundredths of a second. */
const MICROS_PER_TICK = 10_000;

export function cpuMicros(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return (Number(user) + Number(system)) * MICROS_PER_TICK;
}

export function peakMegabytes(pid: number): number {
  return Math.round(Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024);
}
