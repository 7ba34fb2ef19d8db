import { setTimeout as sleep } from "node:timers/promises";
import { sumBy, uniq } from "es-toolkit";
import type { Item } from "../gms/ingest.ts";
import type { Store } from "../gms/store.ts";
import { defaultAspects, typeOf } from "../model/urn.ts";

/** The time that a real GMS would take. Both can be changed while the sandbox runs. */
export interface Costs {
  /** Added to every request. */
  latencyMs: number;
  /** Added to a Rest.li write for each aspect in it, and for each that GMS adds to a new entity. */
  aspectCostMs: number;
}

/** Returns a function that waits out the cost of a write. Writes take turns, as they do on a GMS with no spare core. */
export function writeDelay(store: Store, costs: Costs): (items: Item[]) => Promise<void> {
  let busyUntil = 0;
  return async (items) => {
    if (costs.aspectCostMs === 0) return;
    const created = uniq(items.map(({ urn }) => urn)).filter((urn) => !store.history(urn));
    const added = sumBy(created, (urn) => Object.keys(defaultAspects(urn, store.spec(typeOf(urn)))).length);
    busyUntil = Math.max(busyUntil, performance.now()) + (items.length + added) * costs.aspectCostMs;
    await sleep(busyUntil - performance.now());
  };
}
