import { sortBy } from "es-toolkit";
import { DAY_MS } from "../base/dates.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { explains, type Located } from "./causes.ts";
import { type Check, checkTable, detect, ranked } from "./check.ts";
import { contextOf, type Facts } from "./context.ts";
import type { Detection } from "./detectors/detector.ts";
import { endOf } from "./due.ts";
import { doubtFrom } from "./inconclusive.ts";
import { reachesSubject, spreadOf } from "./lineage/impact.ts";
import type { Table } from "./lineage/tables.ts";
import type { Lineage } from "./lineage/upstream.ts";
import { PERIOD_DAYS } from "./stats/schedule.ts";
import { HISTORY } from "./thresholds.ts";
import { traceToRoots } from "./trace.ts";

/** One table's part in a diagnosis: culprit, symptom, uncertain or sound. */
export interface Judgement {
  check: Check;
  /** Its own faults that reach the subject. With any, it is a culprit. */
  faults: Located[];
  /** Its findings that upstream culprits explain. `causedBy` lists those culprits. */
  symptoms: Located[];
  causedBy: string[];
  /** Why it can be called neither sound nor faulty. */
  doubt: Unprobed | undefined;
  notes: string[];
}

export interface BlameFacts extends Facts {
  /** The last time at which the subject's metric was known to be healthy, in epoch milliseconds. */
  healthyUntil?: number;
}

/** For a table that DataHub knows only by name. */
const BARE: Unprobed = {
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
export function assignBlame(lineage: Lineage, facts: BlameFacts): Map<string, Judgement> {
  const { tables, subject, reads } = lineage;
  const checks = new Map(tables.map((table) => [table.urn, checkTable(table, facts)]));
  const locate = (table: Table, found: Detection): Located => ({
    ...found,
    table,
    spread: spreadOf(tables, table.urn, found.impact),
  });
  const all = tables.flatMap((table) => checks.get(table.urn)?.detections.map((found) => locate(table, found)) ?? []);
  const { traced, doubts } = traceToRoots(lineage, facts, checks, all);
  all.push(...traced);

  // In a cycle each table is above the other, so the one that broke first is blamed, and then the one furthest away.
  const own = sortBy(
    all.filter(({ standing }) => standing === "own"),
    [({ days }) => days?.since ?? 0, ({ table }) => -tables.indexOf(table)],
  );
  const accountsFor = (cause: Located, effect: Located): boolean =>
    explains(cause, effect, tables, PERIOD_DAYS[checks.get(effect.table.urn)?.cadence ?? "daily"] ?? 1) &&
    !(effect.standing === "own" && effect.spread.has(cause.table.urn) && own.indexOf(effect) < own.indexOf(cause));
  // An origin is a fault that no other fault explains.
  const origins = own.filter((effect) => !own.some((cause) => accountsFor(cause, effect)));
  /** The faults that an origin leads to, itself included. */
  const lineOf = (origin: Located): Located[] => {
    const line = new Set([origin]);
    for (const cause of line) for (const effect of own.filter((one) => accountsFor(cause, one))) line.add(effect);
    return [...line];
  };
  const lines = new Map(origins.map((origin) => [origin, lineOf(origin)]));
  const dismissalOf = (origin: Located): string | undefined =>
    lines.get(origin)?.some(({ spread }) => reachesSubject(lineage, spread))
      ? excuseFor(lineage, facts, origin)
      : `that does not reach ${nameOf(subject)}`;
  const blamed = origins.filter((origin) => dismissalOf(origin) === undefined);
  const culpritsOf = (effect: Located): string[] =>
    blamed.flatMap((origin) =>
      origin !== effect && lines.get(origin)?.some((cause) => accountsFor(cause, effect)) ? origin.table.urn : [],
    );

  const judge = (table: Table): Judgement => {
    const check = checks.get(table.urn) as Check;
    const mine = all.filter((found) => found.table === table);
    // Statistics cannot blame a table that matches its SQL, but they can show it as the symptom of a culprit.
    const context =
      check.method === "recomputation" && blamed.some(({ spread }) => spread.has(table.urn))
        ? contextOf(table, facts)
        : undefined;
    const carried =
      context && !("why" in context)
        ? detect(context, "statistic").map((found) => locate(table, { ...found, standing: "carried" }))
        : [];
    const symptoms = ranked(
      [...mine, ...carried].filter(
        (found) => !blamed.includes(found) && found.standing !== "minor" && culpritsOf(found).length > 0,
      ),
    );
    const uncertain = mine.find(({ standing, spread }) => standing === "uncertain" && reachesSubject(lineage, spread));
    const unknown =
      check.status === "unknown" && !mine.some(({ standing }) => standing === "uncertain") ? check : undefined;
    const isBare = table.bare && table.urn !== subject && reads.has(table.urn);
    const dismissed = origins.filter((origin) => origin.table === table && !blamed.includes(origin));
    return {
      check,
      faults: ranked(blamed.filter((origin) => origin.table === table)),
      symptoms,
      causedBy: [...new Set(symptoms.flatMap(culpritsOf))].filter((urn) => urn !== table.urn).sort(),
      doubt: unknown ?? (uncertain && doubtFrom(uncertain)) ?? doubts.get(table.urn) ?? (isBare ? BARE : undefined),
      notes: [
        ...check.notes,
        ...dismissed.map((origin) => `${origin.finding.description}, but ${dismissalOf(origin)}`),
      ],
    };
  };
  return new Map(tables.map((table) => [table.urn, judge(table)]));
}
