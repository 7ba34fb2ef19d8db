import type { Warehouses } from "../warehouse/warehouses.ts";
import type { Baseline } from "./baseline.ts";
import { type Due, spanOf } from "./due.ts";
import { settingsOf } from "./lineage/hop-kind.ts";
import type { Table } from "./lineage/tables.ts";
import type { Sources } from "./lineage/upstream.ts";

/** What Vigil remembers of one table between runs. Both parts are optional. */
export interface Learned {
  /** How long after a period ends its rows usually arrive. A configured delay outranks it. */
  delayMs?: number;
  /** From the last check, or from `acceptTable`. */
  baseline?: Baseline;
}

/** By table URN. */
export type LearnedByTable = ReadonlyMap<string, Learned>;
export type Observations = ReadonlyMap<string, Awaited<ReturnType<Warehouses["probe"]>>>;

/**
 * Probes tables, so that they can be judged at one moment, or at any from `first` to `last`.
 * Never rejects: a table that could not be probed is in the answer as such.
 */
export async function observe(
  tables: Table[],
  when: Due | { first: Due; last: Due },
  { warehouses, config }: Pick<Sources, "warehouses" | "config">,
  learned?: LearnedByTable,
): Promise<Observations> {
  const { first, last } = "first" in when ? when : { first: when, last: when };
  const span = spanOf(first, last, config.diagnosis.history);
  const results = tables.map(async ({ urn, key }) => {
    const knownTime = learned?.get(urn)?.baseline?.timeColumn;
    return [
      urn,
      await warehouses.probe(urn, { span, key, knownTime, settings: settingsOf(urn, config.diagnosis) }),
    ] as const;
  });
  return new Map(await Promise.all(results));
}
