import { round, sum } from "es-toolkit";
import type { Estate } from "./estate.ts";
import { cpuMicros } from "./process-usage.ts";
import { requestsDuring, timed, until } from "./timing.ts";

async function sweep(estate: Estate, pid: number): Promise<Record<string, number>> {
  const { ledger } = estate;
  const [daemonCpu, sandboxCpu] = [cpuMicros(pid), cpuMicros(process.pid)];
  const open = "select from due_work where handler in ('sweep', 'sweep-memories') and due_at <= now() limit 1";
  let ms = 0;
  const requests = await requestsDuring(estate, async () => {
    await ledger.query("update due_work set due_at = now(), job_id = null where handler = 'sweep'");
    // The dispatcher may take a while to look, which is no part of the sweep.
    await until(async () => (await ledger.query("select from open_jobs where handler = 'sweep'")).length > 0, 5);
    ms = await timed(() => until(async () => (await ledger.query(open)).length === 0, 20));
  });
  return {
    seconds: round(ms / 1000, 1),
    "daemon CPU s": round((cpuMicros(pid) - daemonCpu) / 1e6, 1),
    "sandbox CPU s": round((cpuMicros(process.pid) - sandboxCpu) / 1e6, 1),
    "GMS requests": sum(Object.values(requests)),
  };
}

/** Times the day's full sweep, and then one of the others. The daemon must have started with its sweep held. */
export async function timeSweeps(estate: Estate, pid: number): Promise<void> {
  const [full, unchanged] = [await sweep(estate, pid), await sweep(estate, pid)];
  console.table({ "full sweep": full, "nothing has moved": unchanged });
  console.log(`Full against nothing moved: ${round(Number(full.seconds) / Number(unchanged.seconds), 1)}×`);
}
