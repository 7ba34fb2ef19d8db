import { sortBy } from "es-toolkit";
import { DAY_MS, dateOf } from "../base/dates.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { explains, type Located } from "./causes.ts";
import { type Check, checkTable, detect, ranked } from "./check.ts";
import { contextOf, type Facts } from "./context.ts";
import type { Restatement } from "./detectors/deploys.ts";
import { type Detection, detection } from "./detectors/detector.ts";
import { describeDamage } from "./detectors/rewrites.ts";
import { endOf } from "./due.ts";
import { doubtFrom } from "./inconclusive.ts";
import { type Impact, reachesSubject, spreadOf, touches } from "./lineage/impact.ts";
import type { Table } from "./lineage/tables.ts";
import type { Lineage } from "./lineage/upstream.ts";
import { PERIOD_DAYS } from "./stats/schedule.ts";
import { HISTORY } from "./thresholds.ts";

/** What one table has to do with the subject's trouble. */
export interface Judgement {
  check: Check;
  /** Its own faults that reach the subject. With any, it is a culprit. */
  faults: Located[];
  /** What it suffers from the culprits above it, and which those are. */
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

const BARE: Unprobed = {
  why: "DataHub has its name but no schema or lineage, so nothing shows what it is built from",
  configure: "ingest its warehouse, and its dbt project if it has one, into DataHub",
};

const covers = (impact: Impact | undefined, { column }: Restatement["damage"]): boolean =>
  impact !== undefined && (impact.rows !== null || (column !== null && touches(impact, column)));

/** Finds the root whose content changed, when a table's older periods show that one did. */
function traceRestatement(
  lineage: Lineage,
  checks: Map<string, Check>,
  table: Table,
  { since, damage }: Restatement,
): Located | Unprobed {
  const rows = damage.kind !== "rows" ? null : damage.size > 0 ? "multiplied" : "missing";
  const candidates = lineage.tables
    .filter(({ inputs }) => inputs.length === 0)
    .flatMap((root) => {
      const wholly = spreadOf(lineage.tables, root.urn, { rows: rows ?? "missing", columns: [] }).get(table.urn);
      const feeds =
        damage.column === null ? wholly?.rows === rows : wholly !== undefined && touches(wholly, damage.column);
      return feeds ? [{ root, isLookup: checks.get(root.urn)?.cadence === "static" }] : [];
    });
  // Dated rows that are still there, day by day, are less likely to have been replaced than a dimension is.
  const [first, second] = candidates.some(({ isLookup }) => isLookup)
    ? candidates.filter(({ isLookup }) => isLookup)
    : candidates;
  const { failureClass, description } = describeDamage(damage);
  const effect = `${description} since ${dateOf(since)}, and its earlier periods would too if they were built again`;
  if (!first || second)
    return {
      why: `it ${effect}, so one of its sources has changed`,
      configure: "compare its sources with an earlier copy",
    };
  const impact: Impact = { rows: rows ?? "missing", columns: [] };
  const found = detection(
    { failureClass, description: `has changed: ${nameOf(table.urn)} ${effect}`, evidence: {}, impact },
    2,
  );
  const spread = spreadOf(lineage.tables, table.urn, { rows, columns: damage.column === null ? [] : [damage.column] });
  return {
    ...found,
    finding: { ...found.finding, since: dateOf(since) },
    table: first.root,
    spread: spread.set(first.root.urn, impact),
  };
}

/** Why a change of values that began before the recent periods is not what troubles the model now. */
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
  const doubts = new Map<string, Unprobed>();
  for (const table of tables.toReversed()) {
    for (const restatement of checks.get(table.urn)?.restatements ?? []) {
      if (all.some(({ standing, spread }) => standing === "own" && covers(spread.get(table.urn), restatement.damage)))
        continue;
      const isAfterDeploy = tables.some(({ urn }) => {
        const observed = facts.observations.get(urn);
        const deployed = observed && "value" in observed && (observed.value.deploys ?? []).length > 0;
        return deployed && spreadOf(tables, urn, { rows: "missing", columns: [] }).has(table.urn);
      });
      const traced = isAfterDeploy ? undefined : traceRestatement(lineage, checks, table, restatement);
      if (traced && "why" in traced) doubts.set(table.urn, traced);
      else if (traced) all.push(traced);
    }
  }

  // In a cycle each table is above the other, so the one that broke first is blamed, and then the one furthest away.
  const own = sortBy(
    all.filter(({ standing }) => standing === "own"),
    [({ days }) => days?.since ?? 0, ({ table }) => -tables.indexOf(table)],
  );
  const accountsFor = (cause: Located, effect: Located): boolean =>
    explains(cause, effect, tables, PERIOD_DAYS[checks.get(effect.table.urn)?.cadence ?? "daily"] ?? 1) &&
    !(effect.standing === "own" && effect.spread.has(cause.table.urn) && own.indexOf(effect) < own.indexOf(cause));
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
    // What the statistics say of a faithful table matters only as the symptom of a culprit.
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
