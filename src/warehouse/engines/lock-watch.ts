import { UnavailableError } from "../../base/errors.ts";

const LOOK_EVERY_MS = 500;

/** How an engine watches one query, from another connection. */
export interface LockWatch {
  /** Whether another session is waiting for a lock that the query holds. */
  isBlocking(): Promise<boolean>;
  cancel(): Promise<unknown>;
}

/**
 * A query holds a shared lock on its tables. An ALTER TABLE waits for that lock, and every later statement of the
 * application waits behind the ALTER. So a query is cancelled as soon as anything is found waiting for it.
 */
export async function cancelIfBlocking<Rows>(query: Promise<Rows>, watch: LockWatch): Promise<Rows> {
  let [running, cancelled] = [true, false];
  const look = async (): Promise<void> => {
    if ((await watch.isBlocking()) && running) {
      cancelled = true;
      await watch.cancel();
    }
    if (running) timer.refresh();
  };
  // A look that fails ends the watch and not the query: the user may be at their limit of connections.
  const timer = setTimeout(() => look().catch(() => {}), LOOK_EVERY_MS);
  const cancellation = (): Error =>
    new UnavailableError("the query was cancelled because another statement was waiting to lock its table");
  try {
    const rows = await query;
    // MySQL can answer a cancelled query with what it has so far.
    if (cancelled) throw cancellation();
    return rows;
  } catch (error) {
    throw cancelled ? cancellation() : error;
  } finally {
    running = false;
    clearTimeout(timer);
  }
}
