import pMap from "p-map";
import type { Failure } from "../../warehouse/warehouses.ts";
import { type Check, checkTable } from "../check.ts";
import type { Diagnosis } from "../diagnosis.ts";
import { type Downstream, walkDownstream } from "../downstream.ts";
import type { Due } from "../due.ts";
import { type Guard, learnedBy } from "../guards/guard.ts";
import { withHints } from "../hints.ts";
import { type Learned, observe } from "../observe.ts";
import { decide } from "../verdict.ts";
import { type Sources, walkUpstream } from "../walk.ts";
import { faultsOf } from "./case.ts";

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

/** Diagnoses with what guards have learned of the tables. Writes nothing. */
export async function examine(
  sources: Sources,
  subject: string,
  due: Due,
  guardsOf: (tables: string[]) => Promise<Map<string, { body: Guard }>>,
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
