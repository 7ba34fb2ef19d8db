import { difference } from "es-toolkit";
import { TimedOutError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { DueWork } from "../jobs/due-work.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Outbox } from "./outbox.ts";
import { countQueued, queuedAmong } from "./store.ts";

// An entry whose write times out occupies a worker for the whole timeout, and fails every batch that it is in. It cannot
// become a dead letter, because an outage looks the same. So it moves to a queue of its own until it has been written.

export const RETRY_SLOW = "retry-slow-writes";

const RETRY_MS = 30_000;

interface PublishServices {
  ledger: Sql;
  work: DueWork;
  outbox: Outbox;
  log: Logger;
}

/** Publishes entries. It returns false if there is only one and GMS times out on it, and throws any other failure. */
async function publishedInTime({ outbox, log }: PublishServices, keys: string[]): Promise<boolean> {
  try {
    await outbox.publish(keys, { noticesFirst: true });
    return true;
  } catch (err) {
    // The runner splits a batch that times out, until the slow entry is alone.
    if (!(err instanceof TimedOutError) || keys.length > 1) throw err;
    log.warn({ err, urn: keys[0] }, "GMS timed out on one entity's write; it is retried apart from the others");
    return false;
  }
}

/** Publishes due entries. Those that are known to be slow, or turn out to be, go to the slow queue. */
export async function publishDue(services: PublishServices, keys: string[]): Promise<void> {
  const { ledger, work } = services;
  const slow = await queuedAmong(ledger, RETRY_SLOW, keys);
  await work.mark(ledger, RETRY_SLOW, slow);
  const others = difference(keys, slow);
  if (!(await publishedInTime(services, others))) await work.mark(ledger, RETRY_SLOW, others);
}

export async function retrySlow(services: PublishServices, keys: string[]): Promise<void> {
  if (!(await publishedInTime(services, keys)))
    await services.work.runLater(services.ledger, RETRY_SLOW, keys, RETRY_MS);
}

/** Counts the entries in the slow queue, with a warning for `vigil status` if there are any. */
export async function slowWrites(sql: Sql): Promise<{ count: number; warning?: string }> {
  const slow = await countQueued(sql, RETRY_SLOW);
  if (slow.count === 0) return { count: 0 };
  const others = slow.count > 1 ? ` and ${slow.count - 1} more` : "";
  const warning = `GMS times out on the write to ${slow.first}${others}, and Vigil keeps trying: look in GMS's log, or raise datahub.timeout`;
  return { count: slow.count, warning };
}
