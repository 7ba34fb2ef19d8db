import { checkTable } from "./check.ts";
import type { Diagnosis } from "./diagnosis.ts";
import type { Due } from "./due.ts";
import { walkDownstream } from "./lineage/downstream.ts";
import { withHints } from "./lineage/hints.ts";
import { type Sources, walkUpstream } from "./lineage/upstream.ts";
import { type LearnedByTable, observe } from "./observe.ts";
import { verdictOn } from "./verdict.ts";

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
  const probes = new Map(lineage.tables.map((table) => [table.urn, observe([table], due, sources, learned)]));
  // Each table is judged once it and its inputs are in, while the warehouse works on the rest.
  const checks = lineage.tables.map(async (table) => {
    const seen = await Promise.all([table.urn, ...table.inputs].map((urn) => probes.get(urn) ?? []));
    const observations = new Map(seen.flatMap((one) => [...one]));
    return checkTable(table, { observations, due, config: sources.config, learned });
  });
  const diagnosis = await withHints(verdictOn(lineage, await Promise.all(checks), due), sources);
  if (diagnosis.culpritUrn === null) return diagnosis;
  const { models } = await walkDownstream(diagnosis.culpritUrn, sources);
  return { ...diagnosis, otherModels: models.filter((model) => model !== subject) };
}
