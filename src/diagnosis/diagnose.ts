import type { Diagnosis } from "./diagnosis.ts";
import { walkDownstream } from "./downstream.ts";
import type { Due } from "./due.ts";
import { type LearnedByTable, observe } from "./observe.ts";
import { decide } from "./verdict.ts";
import { type Sources, walkUpstream } from "./walk.ts";

/**
 * Walks, probes and decides. Writes nothing. Rejects if the subject is unknown or GMS cannot be read; a warehouse that
 * cannot be read makes an unprobed hop.
 *
 * The steps can be used apart. A guard calls `walkUpstream(table, sources, { nearestTables: true })`, `observe` and
 * `checkTable`. A replay calls `observe` once, then `decide` or `checkTable` for each day.
 */
export async function diagnose(
  subject: string,
  due: Due,
  sources: Sources,
  learned?: LearnedByTable,
): Promise<Diagnosis> {
  const lineage = await walkUpstream(subject, sources);
  const observations = await observe(lineage.tables, due, sources, learned);
  const diagnosis = decide(lineage, { observations, due, config: sources.config, learned });
  if (diagnosis.culpritUrn === null) return diagnosis;
  const { models } = await walkDownstream(diagnosis.culpritUrn, sources);
  return { ...diagnosis, otherModels: models.filter((model) => model !== subject) };
}
