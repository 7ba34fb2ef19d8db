import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { spawnDaemon } from "../../test/support/vigil.ts";
import { timed } from "./timing.ts";

type Daemon = Awaited<ReturnType<typeof spawnDaemon>>;

/** Makes a daemon leave a CPU profile in a folder, if one is given. */
export const profiling = (folder: string | undefined): string[] =>
  folder ? ["--cpu-prof", `--cpu-prof-dir=${resolve(folder)}`] : [];

/**
 * Milliseconds that some work takes: by the clock, of the daemon's thread, and of that thread at most between two answers
 * to `/healthz`. A busy machine stretches only the first.
 */
export async function loadOn(
  { child, url }: Daemon,
  work: () => Promise<unknown>,
): Promise<{ ms: number; cpu: number; pause: number }> {
  const threadMs = (): number =>
    Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  let [isDone, pause] = [false, 0];
  const started = threadMs();
  const watch = async (): Promise<void> => {
    while (!isDone) {
      const before = threadMs();
      await sleep(20);
      // After a long pause the daemon may close the connection as idle. The work itself fails if the daemon has gone.
      await fetch(`${url}/healthz`).then((answer) => answer.text(), String);
      pause = Math.max(pause, threadMs() - before);
    }
  };
  const working = timed(work).finally(() => {
    isDone = true;
  });
  const [ms] = await Promise.all([working, watch()]);
  return { ms: Math.round(ms), cpu: Math.round(threadMs() - started), pause: Math.round(pause) };
}
