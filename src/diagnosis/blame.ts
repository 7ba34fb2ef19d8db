import { memoize, sortBy, uniq } from "es-toolkit";
import { DAY_MS } from "../base/dates.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { explains, type LocatedDetection } from "./causes.ts";
import { checkTable, detect, ranked, type TableCheck } from "./check.ts";
import type { Detection } from "./detectors/detector.ts";
import { withSchemaChangesMerged } from "./detectors/schema.ts";
import { endOf } from "./due.ts";
import { contextOf, type DiagnosisFacts } from "./facts.ts";
import { uncertaintyOf } from "./inconclusive.ts";
import { unknownOrderOf } from "./lineage/deploy-timing.ts";
import { propagate, reachesSubject } from "./lineage/impact.ts";
import type { Table } from "./lineage/tables.ts";
import type { Lineage } from "./lineage/upstream.ts";
import { observedIn } from "./observe/observation.ts";
import { PERIOD_DAYS } from "./stats/schedule.ts";
import { HISTORY } from "./thresholds.ts";
import { traceToRoots } from "./trace-to-roots.ts";

/** One table's part in a diagnosis: culprit, symptom, uncertain or sound. */
export interface TableJudgement {
  check: TableCheck;
  /** Its own faults that reach the subject. With any, it is a culprit. */
  faults: LocatedDetection[];
  /** Its findings that upstream culprits explain. `causedBy` lists those culprits. */
  symptoms: LocatedDetection[];
  causedBy: string[];
  /** Why it can be called neither sound nor faulty. */
  uncertainty: Unprobed | undefined;
  notes: string[];
}

export interface BlameFacts extends DiagnosisFacts {
  /** The last time at which the subject's metric was known to be healthy, in epoch milliseconds. */
  healthyUntil?: number;
}

/** For a table that DataHub knows only by name. */
const NAME_ONLY: Unprobed = {
  why: "DataHub has its name but no schema or lineage, so nothing shows what it is built from",
  configure: "ingest its warehouse, and its dbt project if it has one, into DataHub",
};

/** The reason why an old fault in values cannot be the cause of the model's current regression, if there is one. */
function excuseFor({ trainedAt }: Lineage, facts: BlameFacts, { days, finding }: Detection): string | undefined {
  const began = (days?.since ?? Number.NaN) * DAY_MS;
  const isOld = began < endOf(facts.due) - facts.config.diagnosis.recent;
  if (!isOld || ["stale", "empty_load", "logic_change"].includes(finding.failureClass)) return undefined;
  if (trainedAt !== undefined && trainedAt > began && trainedAt <= endOf(facts.due))
    return "the model was trained after that";
  const wasHealthy = (facts.healthyUntil ?? 0) >= began + HISTORY.harmlessAfterDays * DAY_MS;
  return wasHealthy ? "the model's metric stayed healthy after that" : undefined;
}

/** Judges every table of a lineage, and tells culprits from symptoms and from faults that do not matter. Pure. */
export function assignBlame(lineage: Lineage, facts: BlameFacts): Map<string, TableJudgement> {
  const { tables, subject, reads } = lineage;
  const checks = new Map(tables.map((table) => [table.urn, checkTable(table, facts)]));
  const locate = (table: Table, found: Detection): LocatedDetection => ({
    ...found,
    table,
    impactByTable: propagate(tables, table.urn, found.impact),
  });
  const all = tables.flatMap((table) =>
    withSchemaChangesMerged(checks.get(table.urn)?.detections ?? []).map((found) => locate(table, found)),
  );
  const { traced, uncertainties } = traceToRoots(lineage, facts, checks, all);
  all.push(...traced);

  // In a cycle each table is above the other, so the one that broke first is blamed, and then the one furthest away.
  const own = sortBy(
    all.filter(({ attribution }) => attribution === "own"),
    [({ days }) => days?.since ?? 0, ({ table }) => -tables.indexOf(table)],
  );
  const accountsFor = (cause: LocatedDetection, effect: LocatedDetection): boolean =>
    explains(cause, effect, tables, PERIOD_DAYS[checks.get(effect.table.urn)?.cadence ?? "daily"] ?? 1) &&
    !(
      effect.attribution === "own" &&
      effect.impactByTable.has(cause.table.urn) &&
      own.indexOf(effect) < own.indexOf(cause)
    );
  // A wide table can have a fault in each of hundreds of columns, so each pair of faults is compared only once.
  const causesOf = memoize((effect: LocatedDetection) => own.filter((cause) => accountsFor(cause, effect)));
  // An origin is a fault that no other fault explains.
  const origins = own.filter((effect) => causesOf(effect).length === 0);
  const effects = new Map(own.map((cause): [LocatedDetection, LocatedDetection[]] => [cause, []]));
  for (const effect of own) for (const cause of causesOf(effect)) effects.get(cause)?.push(effect);
  /** The faults that an origin leads to, itself included. */
  const descendantsOf = (origin: LocatedDetection): Set<LocatedDetection> => {
    const found = new Set([origin]);
    for (const cause of found) for (const effect of effects.get(cause) ?? []) found.add(effect);
    return found;
  };
  const descendants = new Map(origins.map((origin) => [origin, descendantsOf(origin)]));
  const reaches = memoize(({ impactByTable }: LocatedDetection) => reachesSubject(lineage, impactByTable));
  const timing = { trainedAt: lineage.trainedAt, healthyUntil: facts.healthyUntil };
  const unknownOrder = ({ table, finding }: LocatedDetection): Unprobed | undefined =>
    unknownOrderOf(finding, observedIn(facts.observations, table.urn)?.deploys ?? [], timing);
  const dismissalOf = (origin: LocatedDetection): string | undefined =>
    [...(descendants.get(origin) ?? [])].some(reaches)
      ? (excuseFor(lineage, facts, origin) ?? unknownOrder(origin)?.why)
      : `that does not reach ${nameOf(subject)}`;
  const blamed = origins.filter((origin) => dismissalOf(origin) === undefined);
  const culpritsOf = memoize((effect: LocatedDetection): string[] => {
    const found = new Set<string>();
    for (const origin of blamed) {
      if (origin === effect || found.has(origin.table.urn)) continue;
      if (causesOf(effect).some((cause) => descendants.get(origin)?.has(cause))) found.add(origin.table.urn);
    }
    return [...found];
  });

  const judge = (table: Table): TableJudgement => {
    const check = checks.get(table.urn) as TableCheck;
    const mine = all.filter((found) => found.table === table);
    // Statistics cannot blame a table that matches its SQL, but they can show it as the symptom of a culprit.
    const context =
      check.method === "recomputation" && blamed.some(({ impactByTable }) => impactByTable.has(table.urn))
        ? contextOf(table, facts)
        : undefined;
    const carried =
      context && !("why" in context)
        ? detect(context, "statistic").map((found) => locate(table, { ...found, attribution: "carried" }))
        : [];
    const symptoms = ranked(
      [...mine, ...carried].filter(
        (found) => !blamed.includes(found) && found.attribution !== "minor" && culpritsOf(found).length > 0,
      ),
    );
    const uncertain = mine.find(
      ({ attribution, impactByTable }) => attribution === "uncertain" && reachesSubject(lineage, impactByTable),
    );
    const unknown =
      check.status === "unknown" && !mine.some(({ attribution }) => attribution === "uncertain") ? check : undefined;
    const isBare = table.bare && table.urn !== subject && reads.has(table.urn);
    const dismissed = origins.filter((origin) => origin.table === table && !blamed.includes(origin));
    const undated = dismissed.find((origin) => dismissalOf(origin) === unknownOrder(origin)?.why);
    return {
      check,
      faults: ranked(blamed.filter((origin) => origin.table === table)),
      symptoms,
      causedBy: uniq(symptoms.flatMap(culpritsOf))
        .filter((urn) => urn !== table.urn)
        .sort(),
      uncertainty:
        unknown ??
        (undated && unknownOrder(undated)) ??
        (uncertain && uncertaintyOf(uncertain)) ??
        uncertainties.get(table.urn) ??
        (isBare ? NAME_ONLY : undefined),
      notes: [
        ...check.notes,
        ...dismissed
          .filter((origin) => origin !== undated)
          .map((origin) => `${origin.finding.description}, but ${dismissalOf(origin)}`),
      ],
    };
  };
  return new Map(tables.map((table) => [table.urn, judge(table)]));
}
