import pTimeout from "p-timeout";
import { messageOf } from "../base/errors.ts";
import type { Source } from "../events/event.ts";
import type { Queues } from "../jobs/queues.ts";
import type { Runner } from "../jobs/runner.ts";
import type { Context } from "./context.ts";

/** A loop that has neither advanced nor reported an outage for this long is stuck, and needs a restart. */
const STUCK_MS = 180_000;

/** The parts of a daemon that report their health. They are missing while it starts. */
export interface Parts {
  source?: Source;
  runner?: Runner<Context>;
  queues?: Queues;
}

/** What is wrong inside this process. An outage elsewhere does not count: Vigil waits those out. */
export function livenessProblems({ ledger }: Context, { source, runner }: Parts): string[] {
  const events = source?.health();
  const problems = [
    events && Date.now() - events.triedAt > STUCK_MS ? "the event consumer is stuck" : null,
    runner && performance.now() - runner.progressedAt > STUCK_MS ? "the job dispatcher is stuck" : null,
    ledger.longestTransaction() > STUCK_MS ? "a transaction on the ledger is stuck" : null,
    ledger.pool.fault?.() ?? null,
  ];
  return problems.filter((problem) => problem !== null);
}

/** Why the daemon is not consuming events and running jobs right now, if it is not. */
export async function readinessProblems({ ledger }: Context, { source, runner, queues }: Parts): Promise<string[]> {
  if (!source) return ["starting or stopping"];
  const events = source.health();
  const ping = pTimeout(ledger.query("select 1"), { milliseconds: 2000, message: "the ledger is not answering" });
  const problems = [
    events.ready ? null : (events.problem ?? "not consuming events"),
    await ping.then(() => runner?.problem ?? null, messageOf),
    queues?.problem() ?? null,
  ];
  return problems.filter((problem) => problem !== null);
}
