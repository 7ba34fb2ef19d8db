import { range, round, sortBy } from "es-toolkit";
import type { Config } from "../config/schema.ts";
import { nameOf } from "../datahub/urn.ts";
import { DAY, dateOf, HOUR, instantOf } from "../warehouse/days.ts";
import { MAX_COLUMNS } from "../warehouse/probe.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { type Baseline, isAllZeros, learnBaseline, recentred, referenceOf } from "./baseline.ts";
import { type Cadence, type Change, FAILURE_CLASSES, type Finding, type Period } from "./diagnosis.ts";
import type { Due } from "./due.ts";
import { rowsFigure } from "./figures.ts";
import { changesIn } from "./findings/changes.ts";
import { distributionShifts } from "./findings/distribution.ts";
import { emptyLoads, freshnessEvidence, latenessOf, ownChance, staleness } from "./findings/freshness.ts";
import { hourlyLateness, loadedHours, missingHours } from "./findings/hourly.ts";
import { repeatedKeys } from "./findings/keys.ts";
import { nullSpikes } from "./findings/nulls.ts";
import { schemaChanges } from "./findings/schema.ts";
import type { Spell } from "./findings/spell.ts";
import { volumeFaults } from "./findings/volume.ts";
import { centerOn } from "./norm.ts";
import type { LearnedByTable, Observations } from "./observe.ts";
import { endsEarly, PERIOD_DAYS } from "./rhythm.ts";
import { type Scene, Sight } from "./scene.ts";
import type { Table } from "./tables.ts";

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
  /** Store this after every check and hand it back. It follows the table while it passes, and is frozen otherwise. */
  baseline: Baseline | undefined;
  periods: Period[];
  changes: { change: Change; strength: number }[];
};

const CHART_DAYS = 28;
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
  const isRoot = catalog.outside.length > 0 || table.isStatic;
  const seen = (isRoot ? [] : catalog.inputs).map(sightOf);
  const sights = seen.filter((input) => input instanceof Sight);
  return {
    catalog,
    table,
    inputs: sights.filter((input) => !input.isStatic),
    lookups: sights.filter((input) => input.isStatic),
    blind: sights.length < seen.length || catalog.gaps.length > 0,
  };
}

function spellsOf(scene: Scene, baseline: Baseline): Spell[] {
  const { table } = scene;
  const timed = !table.isStatic && table.rhythm.cadence !== "unknown";
  return [
    ...(timed ? emptyLoads(scene, baseline) : []),
    ...(table.rhythm.hours ? missingHours(scene, baseline) : []),
    ...[repeatedKeys, nullSpikes, volumeFaults, distributionShifts].flatMap((find) => find(scene, baseline)),
  ];
}

const schemaKey = ({ column, evidence }: Finding): string => `${column} ${evidence.warehouse_type}`;

/** Why a table with no fault still cannot be called sound. */
function doubtOf(
  { catalog, table, inputs, lookups }: Scene,
  handed: Baseline | undefined,
  facts: Facts,
): Unprobed | undefined {
  const { probe, settings, rhythm } = table;
  const setting = (text: string): string => `under diagnosis.tables, set ${text} for ${nameOf(table.urn)}`;
  const clock = setting("time_column, or cadence: static,");
  const lost = handed?.inputs.find(
    (urn) => catalog.inputs.includes(urn) && !("probe" in (facts.observations.get(urn) ?? {})),
  );
  if (lost) return { why: `its input ${nameOf(lost)} could not be probed`, configure: null };
  if (probe.unread > 0)
    return { why: `only its first ${MAX_COLUMNS} columns were probed`, configure: setting("ignore_columns") };
  if (settings.cadence === "static" || probe.empty) return undefined;
  if (probe.unreadableTime)
    return { why: `${probe.unreadableTime} holds times in a form that Vigil cannot read`, configure: clock };
  if (!probe.time && (settings.cadence || handed?.timeColumn))
    return { why: "it has no time column", configure: clock };
  if (table.days.length === 0 && probe.time?.role !== "load" && probe.time?.role !== "update") {
    return { why: "it has no rows as old as the time in question", configure: null };
  }
  if (rhythm.cadence === "unknown")
    return { why: "its history is too short to show its cadence", configure: setting("cadence") };
  if (table.isStatic && catalog.inputs.some((urn) => isPeriodic(urn, facts)) && inputs.length + lookups.length === 0) {
    const why = probe.time ? "it has no history of loads" : "it has no time column";
    return { why: `${why}, although its inputs load regularly`, configure: probe.time ? setting("cadence") : clock };
  }
  return undefined;
}

function isPeriodic(urn: string, { observations, due, config }: Facts): boolean {
  const result = observations.get(urn);
  return result !== undefined && "probe" in result && !new Sight(urn, result.probe, due, config.diagnosis).isStatic;
}

function latestPeriodOf(table: Sight): Check["latestPeriod"] {
  const { rhythm, days, now, probe } = table;
  const ends = rhythm.hours
    ? loadedHours(table).map((hour) => (hour + 1) * HOUR)
    : days
        .filter((day) => day !== days.at(-1) || !endsEarly(rhythm, day))
        .map(({ day }) => (day + rhythm.covers + 1) * DAY);
  const end = ends.findLast((one) => one <= now);
  if (table.isStatic || end === undefined) return null;
  return { date: dateOf(Math.ceil(end / DAY) - 1), endsAt: instantOf(end, probe.zone) };
}

function chartOf(scene: Scene, { norms }: Baseline): Period[] {
  const { table } = scene;
  if (table.isStatic) return [];
  const norm = norms[rowsFigure(scene, table).id];
  const step = PERIOD_DAYS[table.rhythm.cadence];
  return range(table.today - CHART_DAYS * (step ? 3 : 1), table.today)
    .filter((day) => table.on(day) ?? (!step && day <= table.dueDay && ownChance(table, day) < 1))
    .map((day) => ({
      date: dateOf(day),
      rows: table.on(day)?.rows ?? 0,
      expected: norm ? Math.round(Math.exp(centerOn(norm, day))) : null,
    }));
}

/** Judges one table against its inputs and its own past. Pure. A table below a broken one fails too: `diagnose` says which is to blame. */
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
      periods: [],
      changes: [],
    };
    return { status: "unknown", ...scene, urn, ...nothing, baseline: handed };
  }
  const { table } = scene;
  const mature =
    handed &&
    (handed.accepted !== null || handed.periods > (table.isStatic ? 0 : 1) || handed.rhythm.cadence !== "static");
  const baseline = mature ? handed : learnBaseline(scene, referenceOf(scene));
  const { accepted } = baseline;
  const last = table.days.at(-1);
  const timed = last && table.probe.time && !table.isStatic && table.rhythm.cadence !== "unknown";
  const lateness = timed ? (table.rhythm.hours ? hourlyLateness(table) : latenessOf(scene, baseline, last)) : undefined;

  const spells = spellsOf(scene, baseline);
  const newest = table.periods.at(-1) ?? table.dueDay;
  const recentFrom = PERIOD_DAYS[table.rhythm.cadence]
    ? Math.min(newest, table.dueDay - table.recentDays + 1)
    : table.dueDay - table.recentDays + 1;
  const isCurrent = ({ days, finding }: Spell): boolean => {
    const restedOnPurpose =
      finding.failureClass === "empty_load" &&
      (days[0] ?? 0) <= (accepted?.through ?? -1) &&
      accepted?.stoppedAt != null;
    const from = table.isStatic ? 0 : Math.max(recentFrom, (accepted?.through ?? 0) + 1);
    return (days.at(-1) ?? 0) >= from && !restedOnPurpose;
  };
  const findings = sortBy(
    [
      ...schemaChanges(scene).filter((finding) => !accepted?.schema.includes(schemaKey(finding))),
      ...(table.probe.empty && !accepted?.empty ? [EMPTY] : []),
      ...(lateness && last && last.day !== accepted?.stoppedAt ? staleness(table, lateness, last) : []),
      ...spells.filter(isCurrent).map(({ finding }) => finding),
    ].map((finding) => ({ ...finding, strength: round(Math.min(finding.strength, 100), 2) })),
    [({ failureClass }) => FAILURE_CLASSES.indexOf(failureClass), ({ strength }) => -strength],
  );

  const [finding] = findings;
  const doubt = doubtOf(scene, handed, facts);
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
    baseline: mature && outcome.status === "pass" ? refreshed(scene, baseline, spells) : baseline,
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
