import { partition } from "es-toolkit";
import { TimeoutError } from "p-timeout";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Batch, Intake } from "../events/event.ts";
import type { Handler, JobContext } from "./handler.ts";
import { isKey, type Route, type Router } from "./routing.ts";

/** After a handler's `keys` times out, its events become dead letters for this long, so that it cannot slow the consumer. */
const CIRCUIT_OPEN_MS = 60_000;

/** Turns events into due work in the ledger. Nothing slow runs here, because the consumer waits for it. */
export function createIntake<Context extends JobContext>(
  context: Context,
  router: Router<Context>,
  onMissed: () => Promise<void>,
): Intake {
  const { ledger, work, deadLetters, log } = context;
  const openCircuits = new Map<Handler<Context>, { until: number; cause: string }>();

  async function keysOf({ handler, events, keys }: Route<Context>): Promise<string[]> {
    try {
      const circuit = openCircuits.get(handler);
      if (circuit && circuit.until > performance.now())
        throw new Error(`it was not called, because it failed less than a minute ago: ${circuit.cause}`);
      return await keys(context);
    } catch (err) {
      if (err instanceof UnavailableError && !router.isUserHandler(handler)) throw err;
      if (err instanceof TimeoutError)
        openCircuits.set(handler, { until: performance.now() + CIRCUIT_OPEN_MS, cause: err.message });
      log.error({ err, handler: handler.name, events: events.length }, "a handler could not route its events");
      const letters = events.map(({ urn, origin }) => ({
        handler: handler.name,
        origin,
        cause: `keys() failed for ${urn}: ${messageOf(err)}`,
      }));
      await deadLetters.add(ledger, letters);
      return [];
    }
  }

  async function markDue(route: Route<Context>): Promise<void> {
    const keys = await keysOf(route);
    if (keys.length === 0) return;
    const due = new Set(keys);
    const causes = new Map(route.events.filter(({ urn }) => due.has(urn)).map((event) => [event.urn, event]));
    await work.mark(ledger, route.handler.name, due, {
      originOf: (key) => (causes.get(key) ?? route.events[0])?.origin,
    });
  }

  async function accept(batch: Batch): Promise<void> {
    const [changes, unusable] = partition(batch.changes, (change) => isKey(change.urn));
    const unreadable = [
      ...batch.unreadable,
      ...unusable.map(({ origin }) => ({ origin, cause: "its URN is too long or holds NUL" })),
    ];
    for (const { origin, cause } of unreadable) log.warn({ origin, cause }, "unreadable record became a dead letter");
    await Promise.all([
      deadLetters.add(ledger, unreadable),
      ...router.routes({ changes, metrics: batch.metrics }).map(markDue),
    ]);
  }

  return {
    wants: (entityType, aspectName) => router.handlersFor(entityType, aspectName).length > 0,
    accept,
    missedEvents: onMissed,
  };
}
