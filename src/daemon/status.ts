import pTimeout from "p-timeout";
import type { z } from "zod";
import type { DAEMON_OPERATIONS } from "../api/daemon.ts";
import { VERSION } from "../base/version.ts";
import { slowWrites } from "../outbox/slow-writes.ts";
import { channelStatuses, warehouseStatuses } from "./connections.ts";
import type { Context } from "./context.ts";
import { type Parts, readinessProblems } from "./health.ts";

export type Status = z.output<typeof DAEMON_OPERATIONS.status.output>;

/** The status is needed most during an outage, so the counts are null if the ledger does not answer. */
export async function statusOf(context: Context, parts: Parts, handlers: string[], check: boolean): Promise<Status> {
  const { config, dryRun, work, deadLetters, memories, outbox } = context;
  const counting = Promise.all([
    work.depths(),
    deadLetters.count(),
    memories.list({ limit: 0, offset: 0, reveal: false }),
    outbox.records.describeLost(),
    slowWrites(context.ledger),
    channelStatuses(context),
  ]);
  const [problems, warehouses, counted] = await Promise.all([
    readinessProblems(context, parts),
    warehouseStatuses(context, check),
    pTimeout(counting, { milliseconds: 5000 }).catch(() => undefined),
  ]);
  const [stored, dead, listed, lost, slow, channels = []] = counted ?? [];
  const connections = [...warehouses, ...channels];
  // Work for a handler that was removed waits for its return, and must not look like a backlog meanwhile.
  const depths = stored?.filter(({ handler }) => handlers.includes(handler));
  const idle = handlers.filter((name) => depths && !depths.some(({ handler }) => handler === name));
  return {
    version: VERSION,
    dryRun,
    ready: problems.length === 0,
    problems,
    warnings: [
      outbox.suspension,
      lost,
      slow?.warning,
      memories.recallProblem(),
      ...connections.flatMap(({ problem }) => problem ?? []),
    ].filter((warning) => warning !== undefined),
    connections,
    frontendUrl: config.datahub.frontend_url,
    source: parts.source?.health() ?? null,
    queues: [...(depths ?? []), ...idle.map((handler) => ({ handler, waiting: 0, active: 0, oldestSeconds: 0 }))].sort(
      (a, b) => a.handler.localeCompare(b.handler),
    ),
    deadLetters: dead ?? null,
    slowWrites: slow?.count ?? null,
    memories: listed?.counts ?? null,
  };
}
