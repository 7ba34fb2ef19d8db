import { difference } from "es-toolkit";
import { TimedOutError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { DueWork } from "../jobs/due-work.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Outbox } from "./outbox.ts";

type Services = { ledger: Sql; log: Logger; outbox: Outbox; work: DueWork };

// An entry that GMS cannot take in time holds a worker for a whole timeout, and fails every batch that it is in. It is
// no dead letter, because an outage looks the same. So it moves to a queue of its own until it has been written.

export const RETRY_SLOW = "retry-slow-writes";

const RETRY_MS = 30_000;

/** Publishes entries, and returns whether it did. It does not if there is only one and GMS times out on it. */
async function publishedInTime({ outbox, log }: Services, keys: string[]): Promise<boolean> {
  try {
    await outbox.publish(keys);
    return true;
  } catch (err) {
    // The runner splits a batch that times out, until the slow entry is alone.
    if (!(err instanceof TimedOutError) || keys.length > 1) throw err;
    log.warn({ err, urn: keys[0] }, "GMS timed out on one entity's write; it is retried apart from the others");
    return false;
  }
}

export async function publishDue(services: Services, keys: string[]): Promise<void> {
  const { ledger, work } = services;
  const query = "select key from due_work where handler = $1 and key = any ($2)";
  const slow = (await ledger.query<{ key: string }>(query, [RETRY_SLOW, keys])).map(({ key }) => key);
  await work.mark(ledger, RETRY_SLOW, slow);
  const others = difference(keys, slow);
  if (!(await publishedInTime(services, others))) await work.mark(ledger, RETRY_SLOW, others);
}

export async function retrySlow(services: Services, keys: string[]): Promise<void> {
  if (!(await publishedInTime(services, keys)))
    await services.work.runLater(services.ledger, RETRY_SLOW, keys, RETRY_MS);
}

/** How many entries GMS times out on, and one sentence about them if there are any. */
export async function slowWrites(sql: Sql): Promise<{ count: number; warning?: string }> {
  const [slow] = await sql.query<{ count: number; first: string }>(
    "select count(*)::int, min(key) as first from due_work where handler = $1",
    [RETRY_SLOW],
  );
  if (!slow?.count) return { count: 0 };
  const others = slow.count > 1 ? ` and ${slow.count - 1} more` : "";
  const warning = `GMS times out on the write to ${slow.first}${others}, and Vigil keeps trying: look in GMS's log, or raise datahub.timeout`;
  return { count: slow.count, warning };
}
