import { round, sortBy } from "es-toolkit";
import { instantOf } from "../base/dates.ts";
import type { Config } from "../config/schema.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { type Baseline, isAllZeros, learnBaseline, recentred, referenceOf } from "./baseline.ts";
import { type Cadence, type Change, FAILURE_CLASSES, type Finding, type Period } from "./diagnosis.ts";
import { doubtOf } from "./doubt.ts";
import type { Due } from "./due.ts";
import { changesIn } from "./findings/changes.ts";
import { distributionShifts } from "./findings/distribution.ts";
import { emptyLoads, freshnessEvidence, latenessOf, staleness } from "./findings/freshness.ts";
import { hourlyLateness, missingHours } from "./findings/hourly.ts";
import { repeatedKeys } from "./findings/keys.ts";
import { nullSpikes } from "./findings/nulls.ts";
import { schemaChanges } from "./findings/schema.ts";
import type { Spell } from "./findings/spell.ts";
import { volumeFaults } from "./findings/volume.ts";
import type { Table } from "./lineage/tables.ts";
import type { LearnedByTable, Observations } from "./observe.ts";
import { chartOf, latestPeriodOf } from "./periods.ts";
import { PERIOD_DAYS } from "./rhythm.ts";
import { type Scene, Sight } from "./scene.ts";

/** All that a judgement rests on. `observations` must hold the table and its inputs. */
export interface Facts {
  observations: Observations;
  due: Due;
  config: Pick<Config, "diagnosis">;
  learned?: LearnedByTable;
}

export type Outcome =
  | { status: "pass" }
  /** `finding` is the first of `findings`, the one that best explains the rest. */
  | { status: "fail"; finding: Finding }
  /** Neither healthy nor broken: leave an open incident open, and raise none. */
  | ({ status: "unknown" } & Unprobed);

export type Check = Outcome & {
  urn: string;
  findings: Finding[];
  /** For a guard's run: `hours_since_last_load` and `threshold_hours` if the table has a cadence, and the finding's own. */
  evidence: Finding["evidence"];
  cadence: Cadence | null;
  timeColumn: string | null;
  /**
   * The latest whole period that has rows. When `endsAt` (epoch ms) moves on between two checks, a load has arrived,
   * and the time since `endsAt` is that load's delay.
   */
  latestPeriod: { date: string; endsAt: number } | null;
  /** For the first period that the table lacks: when it ends, and when it falls due (epoch ms). Null with no schedule. */
  nextPeriod: { endsAt: number; dueAt: number } | null;
  /** Store this after every check and hand it back. It follows the table while it passes, and is frozen otherwise. */
  baseline: Baseline | undefined;
  periods: Period[];
  changes: { change: Change; strength: number }[];
};

/** A baseline gives way only to one learned from this many sound periods, or from as many as it was itself. */
const RELEARN_PERIODS = 14;
const EMPTY: Finding = {
  failureClass: "empty_load",
  column: null,
  since: null,
  lagDays: null,
  description: "has no rows at all",
  strength: 4,
  evidence: { rows: 0 },
};

function sceneOf(catalog: Table, { observations, due, config, learned }: Facts): Scene | Unprobed {
  const sightOf = (urn: string): Sight | Unprobed => {
    const result = observations.get(urn) ?? { unprobed: { why: "it was not probed", configure: null } };
    const { delayMs, baseline } = learned?.get(urn) ?? {};
    return "probe" in result
      ? new Sight(urn, result.probe, due, config.diagnosis, delayMs, baseline?.rhythm)
      : result.unprobed;
  };
  const table = sightOf(catalog.urn);
  if (!(table instanceof Sight)) return table;
  const seen = (catalog.outside.length > 0 ? [] : catalog.inputs).map(sightOf);
  const sights = seen.filter((input) => input instanceof Sight);
  const periodic = sights.filter((input) => !input.isStatic);
  return {
    catalog,
    table,
    inputs: table.isStatic ? [] : periodic,
    lookups: sights.filter((input) => input.isStatic),
    fedRegularly: periodic.length > 0,
    unseen: [...catalog.gaps, ...catalog.inputs.filter((_, n) => seen[n] && !(seen[n] instanceof Sight))],
  };
}

function spellsOf(scene: Scene, baseline: Baseline): Spell[] {
  const { table } = scene;
  const timed = !table.isStatic && table.rhythm.cadence !== "unknown";
  return [
    ...(timed ? emptyLoads(scene, baseline) : []),
    ...(table.rhythm.hours ? missingHours(scene) : []),
    ...[repeatedKeys, nullSpikes, volumeFaults, distributionShifts].flatMap((find) => find(scene, baseline)),
  ];
}

/** Whether a spell reaches into the recent periods, and nobody has accepted it. */
function isCurrent({ days, finding }: Spell, table: Sight, accepted: Baseline["accepted"]): boolean {
  if (table.isStatic) return true;
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  if (accepted && last <= accepted.through) return false;
  const endsAcceptedRest = accepted?.stoppedAt != null && first <= accepted.through + 1;
  if (finding.failureClass === "empty_load" && endsAcceptedRest) return false;
  return (
    last > table.dueDay - table.recentDays || (table.rhythm.cadence in PERIOD_DAYS && last === table.periods.at(-1))
  );
}

const schemaKey = ({ column, evidence }: Finding): string => `${column} ${evidence.warehouse_type}`;

/**
 * Judges one table against its inputs and its own past. Pure. A table below a broken one may fail too: `diagnose` says
 * which is to blame.
 */
export function checkTable(catalog: Table, facts: Facts): Check {
  const { urn } = catalog;
  const handed = facts.learned?.get(urn)?.baseline;
  const scene = sceneOf(catalog, facts);
  if (!("table" in scene)) {
    const nothing = {
      findings: [],
      evidence: {},
      cadence: null,
      timeColumn: null,
      latestPeriod: null,
      nextPeriod: null,
      periods: [],
      changes: [],
    };
    return { status: "unknown", ...scene, urn, ...nothing, baseline: handed };
  }
  const { table } = scene;
  // A table's first day looks static. What was learned then is no use once it has periods.
  const kept = handed && (handed.rhythm.cadence === "static") === table.isStatic ? handed : undefined;
  const baseline = kept ?? learnBaseline(scene, referenceOf(scene));
  const { accepted } = baseline;
  const last = table.days.at(-1);
  const timed = last && table.probe.time && !table.isStatic && table.rhythm.cadence !== "unknown";
  const lateness = timed ? (table.rhythm.hours ? hourlyLateness(scene) : latenessOf(scene, baseline, last)) : undefined;

  const spells = spellsOf(scene, baseline);
  const findings = sortBy(
    [
      ...schemaChanges(scene).filter((finding) => !accepted?.schema.includes(schemaKey(finding))),
      ...(table.probe.empty && !accepted?.empty ? [EMPTY] : []),
      ...(lateness && last && last.day !== accepted?.stoppedAt ? staleness(table, lateness, last) : []),
      ...spells.filter((spell) => isCurrent(spell, table, accepted)).map(({ finding }) => finding),
    ].map((finding) => ({ ...finding, strength: round(Math.min(finding.strength, 100), 2) })),
    [({ failureClass }) => FAILURE_CLASSES.indexOf(failureClass), ({ strength }) => -strength],
  );

  const [finding] = findings;
  const doubt = doubtOf(scene, handed);
  const outcome: Outcome = finding
    ? { status: "fail", finding }
    : doubt
      ? { status: "unknown", ...doubt }
      : { status: "pass" };
  return {
    ...outcome,
    urn,
    findings,
    evidence: { ...(lateness && freshnessEvidence(table, lateness)), ...finding?.evidence },
    cadence: table.rhythm.cadence,
    timeColumn: table.probe.time?.column ?? null,
    latestPeriod: latestPeriodOf(table),
    nextPeriod: lateness
      ? {
          endsAt: instantOf(lateness.deadline - table.delay, table.probe.zone),
          dueAt: instantOf(lateness.deadline, table.probe.zone),
        }
      : null,
    baseline: kept && outcome.status === "pass" ? refreshed(scene, baseline, spells) : baseline,
    periods: chartOf(scene, baseline),
    changes: table.isStatic ? [] : changesIn(scene, baseline),
  };
}

/** Learns again, from only those periods that the old baseline finds nothing wrong with. */
function refreshed(scene: Scene, old: Baseline, spells: Spell[]): Baseline {
  const { table } = scene;
  const bad = new Set(spells.flatMap(({ days }) => days));
  const days = referenceOf(scene, (day) => table.isStatic || (!bad.has(day) && day > (old.accepted?.through ?? 0)));
  if (days.length < Math.min(RELEARN_PERIODS, Math.max(1, old.periods))) return old;
  const fresh = learnBaseline(scene, days);
  const lostRhythm = fresh.rhythm.cadence !== table.rhythm.cadence && bad.size > 0;
  const acceptedKeys = table.isStatic && old.accepted;
  return {
    ...fresh,
    accepted: old.accepted,
    ...(lostRhythm && { rhythm: old.rhythm }),
    ...(acceptedKeys && { norms: recentred(scene, fresh) }),
  };
}

/** A baseline under which the table, as it is now, passes. Undefined if it could not be probed. Pure. */
export function acceptTable(catalog: Table, facts: Facts): Baseline | undefined {
  const scene = sceneOf(catalog, facts);
  const { baseline, findings } = checkTable(catalog, facts);
  if (!("table" in scene) || !baseline) return undefined;
  const { table } = scene;
  const last = table.days.at(-1)?.day ?? null;
  const stopped =
    last === baseline.accepted?.stoppedAt || findings.some(({ failureClass }) => failureClass === "stale");
  return {
    ...baseline,
    norms: recentred(scene, baseline),
    neverZero: baseline.neverZero && !isAllZeros(scene, table.periods.at(-1) ?? 0),
    accepted: {
      through: Math.max(table.today - 1, last ?? 0),
      stoppedAt: stopped ? last : null,
      empty: table.probe.empty,
      schema: schemaChanges(scene).map(schemaKey),
    },
  };
}
