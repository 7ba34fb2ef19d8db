import pMap from "p-map";
import { type Check, checkTable } from "../diagnosis/check.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import type { Due } from "../diagnosis/due.ts";
import { type Downstream, walkDownstream } from "../diagnosis/lineage/downstream.ts";
import { withHints } from "../diagnosis/lineage/hints.ts";
import { type Sources, walkUpstream } from "../diagnosis/lineage/upstream.ts";
import { type Learned, observe } from "../diagnosis/observe.ts";
import { decide } from "../diagnosis/verdict.ts";
import type { Failure } from "../warehouse/warehouses.ts";
import { type Guard, learnedBy } from "./guards/guard.ts";
import { faultsOf } from "./investigation.ts";

/** A diagnosis, with what it takes to act on it. */
export interface Examination {
  diagnosis: Diagnosis;
  due: Due;
  /** The guards of the lineage's tables, as they were before any probe. */
  guards: Map<string, Guard>;
  /** By culprit. */
  culprits: Map<string, { check: Check; below: Downstream }>;
  /** A table that has a connection could not be probed. Passing, if any such failure is. */
  outage: Failure | undefined;
}

/** Milliseconds from the moment judged to now. */
export function ageOf(due: Due): number {
  return Date.now() - ("date" in due ? Date.parse(due.date) + 86_400_000 : due.instant);
}

export interface ExamineOptions {
  /** A guard only notes a change of SQL, where a diagnosis may blame it. */
  byGuard?: boolean;
  /** The last time at which the subject's metrics were known to be healthy. Older changes did it no harm. */
  healthyUntil?: number;
  /** A probe that began at or after this time is recent enough to be shared. Default: now. */
  probedSince?: number;
}

/** Diagnoses with what guards have learned of the tables. Writes nothing. */
export async function examine(
  sources: Sources,
  subject: string,
  due: Due,
  guardsOf: (tables: string[]) => Promise<Map<string, { body: Guard }>>,
  _options: ExamineOptions = {},
): Promise<Examination> {
  const { config } = sources;
  const lineage = await walkUpstream(subject, sources);
  const stored = await guardsOf(lineage.tables.map(({ urn }) => urn));
  const guards = new Map([...stored].map(([urn, { body }]) => [urn, body]));
  // A baseline describes the present. A moment long past is judged by the history before it.
  const usable = (all: Learned): Learned => (ageOf(due) > config.diagnosis.recent ? { delayMs: all.delayMs } : all);
  const learned = new Map([...guards].map(([urn, guard]) => [urn, usable(learnedBy(guard))]));
  const observations = await observe(lineage.tables, due, sources, learned);
  const facts = { observations, due, config, learned };
  const decided = await withHints(decide(lineage, facts), sources);

  const blamed = lineage.tables.filter(({ urn }) => faultsOf(decided).some((fault) => fault.urn === urn));
  const found = await pMap(
    blamed,
    async (table) =>
      [table.urn, { check: checkTable(table, facts), below: await walkDownstream(table.urn, sources) }] as const,
    { concurrency: 4 },
  );
  const culprits = new Map(found);
  const otherModels = culprits.get(decided.culpritUrn ?? "")?.below.models.filter((model) => model !== subject) ?? [];
  const failures = [...observations.values()].flatMap((result) => ("unprobed" in result && result.failure) || []);
  const outage = failures.includes("passing") ? "passing" : failures[0];
  return { diagnosis: { ...decided, otherModels }, due, guards, culprits, outage };
}
