import { sortBy } from "es-toolkit";
import { seeded } from "../../src/demo/trips.ts";

/** A seed has several streams, so that a run's workload is the same whichever faults it has. */
export function randomFor(seed, stream) {
  const next = seeded(seed * 16 + stream);
  return {
    next,
    between: (low, high) => low + next() * (high - low),
    pick: (items) => items[Math.floor(next() * items.length)],
    shuffled: (items) =>
      sortBy(
        items.map((item) => ({ item, order: next() })),
        ["order"],
      ).map(({ item }) => item),
  };
}
