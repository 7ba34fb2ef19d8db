import pTimeout from "p-timeout";
import type { ConnectionStatus } from "../api/daemon.ts";
import { channelsOf } from "../notify/channels.ts";
import { latestAttempts } from "../notify/health.ts";
import type { Context } from "./context.ts";

// The warehouses and channels that Vigil calls. It waits out their outages, so they never make it unready.

/** A check that takes longer carries on, and a later status shows how it ended. */
const CHECK_WAIT_MS = 3000;

export async function warehouseStatuses({ warehouses }: Context, check: boolean): Promise<ConnectionStatus[]> {
  if (check) await pTimeout(warehouses.check(), { milliseconds: CHECK_WAIT_MS, message: false });
  return warehouses.health().map(({ name, problem = null, triedAt }) => ({
    kind: "warehouse",
    name,
    problem,
    triedAt: triedAt?.toISOString() ?? null,
  }));
}

export async function channelStatuses({ config, ledger }: Context): Promise<ConnectionStatus[]> {
  const channels = channelsOf(config.notifications);
  const attempts = channels.length > 0 ? await latestAttempts(ledger) : [];
  return channels.map(({ name }) => {
    const { problem, at } = attempts.find(({ channel }) => channel === name) ?? {};
    return {
      kind: "channel",
      name,
      problem: problem ? `the ${name} channel is not taking messages: ${problem}` : null,
      triedAt: at?.toISOString() ?? null,
    };
  });
}
