import { partition } from "es-toolkit";
import { TimeoutError } from "p-timeout";
import { messageOf, UnavailableError } from "../base/errors.ts";
import type { Context } from "../daemon/context.ts";
import type { Batch, Intake } from "../events/event.ts";
import type { Handler } from "./handler.ts";
import { isKey, type Route, type Router } from "./routing.ts";

/** After its `keys` hangs, a handler's events go straight to the dead letters for this long, so the others keep pace. */
const CIRCUIT_OPEN_MS = 60_000;

/** Turns events into due work in the ledger. Nothing slow runs here, because the consumer waits for it. */
export function createIntake(context: Context, router: Router, onMissed: () => Promise<void>): Intake {
  const { ledger, work, deadLetters, log } = context;
  const circuitOpenUntil = new Map<Handler, number>();

  async function keysOf({ handler, events, keys }: Route): Promise<string[]> {
    try {
      if ((circuitOpenUntil.get(handler) ?? 0) > performance.now())
        throw new Error("it timed out less than a minute ago");
      return await keys(context);
    } catch (err) {
      if (err instanceof UnavailableError && !router.isGuest(handler)) throw err;
      if (err instanceof TimeoutError) circuitOpenUntil.set(handler, performance.now() + CIRCUIT_OPEN_MS);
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

  async function follow(route: Route): Promise<void> {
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
      ...router.routes({ changes, metrics: batch.metrics }).map(follow),
    ]);
  }

  return {
    wants: (entityType, aspectName) => router.takersOf(entityType, aspectName).length > 0,
    accept,
    missedEvents: onMissed,
  };
}
