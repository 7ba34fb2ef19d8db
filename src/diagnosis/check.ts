import { sortBy, uniqBy } from "es-toolkit";
import { DAY, dateOf, instantOf } from "../base/dates.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import type { Baseline } from "./baseline.ts";
import { latestPeriodOf } from "./chart.ts";
import type { CheckContext, Detection } from "./detectors/detector.ts";
import { DETECTORS, type DetectorKind } from "./detectors/registry.ts";
import { type Cadence, FAILURE_CLASSES, type Finding, type HopEvidence } from "./diagnosis.ts";
import { contextOf, type DiagnosisFacts } from "./facts.ts";
import { findUncertainty, uncertaintyOf } from "./inconclusive.ts";
import type { Table } from "./lineage/tables.ts";
import { ComparedTable } from "./mismatches/compared-table.ts";
import { dailyMismatches } from "./mismatches/daily-mismatch.ts";
import { describeDeploy, leftoverRows, logicChanges, untestedDeploys } from "./mismatches/deploys.ts";
import { type SourceClue, sourceClues } from "./mismatches/source-clues.ts";
import { wholeMismatches } from "./mismatches/whole-mismatch.ts";
import { nextBaseline } from "./next-baseline.ts";
import { freshnessEvidence, latenessOf } from "./stats/lateness.ts";
import { RECOMPUTATION } from "./thresholds.ts";

export type CheckStatus =
  | { status: "pass" }
  /** `finding` is the one that best explains the rest. */
  | { status: "fail"; finding: Finding }
  /** Neither healthy nor broken: leave an open incident open, and raise none. */
  | ({ status: "unknown" } & Unprobed);

export type TableCheck = CheckStatus & {
  urn: string;
  /** Every detection, including those that do not fail the table. */
  detections: Detection[];
  clues: SourceClue[];
  method: HopEvidence["method"];
  notes: string[];
  /** It passes only because someone accepted that it is stopped, is empty, or differs from its schema or SQL. */
  accepted: boolean;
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
  /** The first day that has ended and has rows, but cannot be judged until it falls due. Times are as above. */
  unjudgedDay?: { date: string; endsAt: number; dueAt: number };
  /** Store this after every check and hand it back. */
  baseline: Baseline | undefined;
};

export const ACCEPTED = "accepted as it is";

export const acceptanceOf = ({ accepted }: TableCheck): string | null => (accepted ? ACCEPTED : null);

/** Whether a detection fails its table's guard. Missing rows fail it even if the inputs lack them too. */
export const isFailure = ({ attribution }: Detection): boolean =>
  attribution === "own" || attribution === "upstream_gap";

/** Runs the detectors of some kinds. */
export function detect(context: CheckContext, ...kinds: DetectorKind[]): Detection[] {
  return DETECTORS.flatMap(([detector, kind]) => (kinds.includes(kind) ? detector(context) : []));
}

/** Sorts detections into reporting order, and keeps the first of those with the same class, column and attribution. */
export function ranked<Found extends Detection>(detections: Found[]): Found[] {
  const distinct = uniqBy(
    detections,
    ({ finding, attribution }) => `${finding.failureClass} ${finding.column} ${attribution}`,
  );
  return sortBy(distinct, [
    ({ attribution }) => Number(attribution !== "own"),
    ({ finding }) => FAILURE_CLASSES.indexOf(finding.failureClass),
  ]);
}

/** Judges a table by comparing it with its SQL. Statistics count only for the columns that could not be compared. */
function detectByRecomputation(context: CheckContext, compared: ComparedTable): Detection[] {
  const { table } = context;
  const { detections, unverified } = (compared.recomputation.span ? dailyMismatches : wholeMismatches)(
    context,
    compared,
  );
  // When rows are missing or repeated, every column differs too, so only the rows are reported.
  const hasOtherRows = detections.some(({ finding }) => ["duplication", "volume_loss"].includes(finding.failureClass));
  const isUnverified = (column: string | null): boolean =>
    column !== null && (unverified.includes(column) || !compared.recomputation.columns.includes(column));
  const hasUnverified = table.columnsWith("measure", "label").some(isUnverified);
  // Only whole days are recomputed, so an hourly table's schedule still judges a lag of some hours.
  const stillCounts = ({ attribution, finding }: Detection): boolean =>
    attribution === "upstream_gap" ||
    (table.schedule.hours !== null &&
      finding.failureClass === "stale" &&
      (finding.lagDays ?? 0) < RECOMPUTATION.hourlyLagDays);
  return [
    ...logicChanges(context, compared),
    ...detect(context, "always"),
    ...leftoverRows(context, compared),
    ...detections.filter(({ finding }) => !hasOtherRows || finding.column === null),
    ...detect(context, "loads").filter(stillCounts),
    ...(hasUnverified ? detect(context, "statistic").filter(({ finding }) => isUnverified(finding.column)) : []),
  ];
}

function notesOf(
  { observation }: CheckContext,
  compared: ComparedTable | undefined,
  detections: Detection[],
): string[] {
  const { recomputation, deploys = [] } = observation;
  const [deploy] = detections.some(({ finding }) => finding.deploy) ? [] : deploys;
  const why =
    recomputation &&
    ("why" in recomputation
      ? recomputation.why
      : compared
        ? undefined
        : "the SQL returns too few of the table's periods to compare");
  return [
    ...(why ? [`was judged by statistics, as its SQL could not be used: ${why}`] : []),
    ...(deploy
      ? [
          `had a change of SQL (${describeDeploy(deploy)})${compared?.recomputation.awaits ? ", and has not been rebuilt since" : ""}`,
        ]
      : []),
    ...detections.flatMap(({ attribution, finding }) => (attribution === "minor" ? finding.description : [])),
  ];
}

/** SQL is compared only on days that are due. Statistics also take a later day, if it is plainly complete. */
function unjudgedDayOf({ table }: CheckContext, compared: ComparedTable | undefined): TableCheck["unjudgedDay"] {
  const early = table.step === 1 ? table.periods.filter((day) => day > table.dueDay) : [];
  const day = early.find((one) => compared !== undefined || !table.isSettled(one));
  if (day === undefined) return undefined;
  const after = (seconds: number): number => instantOf((day + 1) * DAY + seconds, table.survey.zone);
  return { date: dateOf(day), endsAt: after(0), dueAt: after(table.delay) };
}

/** Builds a table's check from its detections. */
function checkFrom(context: CheckContext, found: Detection[], compared?: ComparedTable): TableCheck {
  const { table, baseline } = context;
  const detections = ranked(found);
  const [failure, uncertain] = [
    detections.find(isFailure),
    detections.find(({ attribution }) => attribution === "uncertain"),
  ];
  const uncertainty = uncertain ? uncertaintyOf(uncertain) : findUncertainty(context, compared !== undefined);
  const outcome: CheckStatus = failure
    ? { status: "fail", finding: failure.finding }
    : uncertainty
      ? { status: "unknown", ...uncertainty }
      : { status: "pass" };
  const [lateness, latestPeriod, { zone, time }] = [latenessOf(context), latestPeriodOf(table), table.survey];
  const { stoppedAt = null, empty = false, schema = [], sql } = baseline?.accepted ?? {};
  const isResting = stoppedAt !== null && latestPeriod?.date === dateOf(stoppedAt);
  return {
    ...outcome,
    urn: table.urn,
    detections,
    clues: compared && !failure ? sourceClues(context, compared) : [],
    method: compared ? "recomputation" : "statistics",
    notes: notesOf(context, compared, detections),
    accepted:
      isResting ||
      (empty && table.survey.empty) ||
      schema.length > 0 ||
      (sql !== undefined && sql === context.observation.sql),
    evidence: { ...(lateness && freshnessEvidence(table, lateness)), ...failure?.finding.evidence },
    cadence: table.schedule.cadence,
    timeColumn: time?.column ?? null,
    latestPeriod,
    nextPeriod: lateness
      ? { endsAt: instantOf(lateness.nextEndsAt, zone), dueAt: instantOf(lateness.deadline, zone) }
      : null,
    unjudgedDay: unjudgedDayOf(context, compared),
    baseline: nextBaseline(context, outcome.status, detections.filter(isFailure)),
  };
}

/**
 * Judges one table against its SQL, its inputs and its own history, with no I/O. A failure here is not yet blame: the
 * table may be a symptom, or its fault may reach no model. `assignBlame` decides that. `keeps` filters the detections.
 */
export function checkTable(
  catalog: Table,
  facts: DiagnosisFacts,
  keeps: (found: Detection) => boolean = () => true,
): TableCheck {
  const { urn } = catalog;
  const context = contextOf(catalog, facts);
  if ("why" in context) {
    const unseen = { detections: [], clues: [], method: null, notes: [], accepted: false, evidence: {} };
    const unscheduled = { cadence: null, timeColumn: null, latestPeriod: null, nextPeriod: null };
    return {
      status: "unknown",
      ...context,
      urn,
      ...unseen,
      ...unscheduled,
      baseline: facts.learned?.get(urn)?.baseline,
    };
  }
  const { recomputation } = context.observation;
  const compared =
    recomputation && !("why" in recomputation) ? new ComparedTable(context.table, recomputation) : undefined;
  if (compared?.isConclusive)
    return checkFrom(context, detectByRecomputation(context, compared).filter(keeps), compared);
  const found = [...detect(context, "always", "loads", "statistic"), ...untestedDeploys(context)];
  return checkFrom(context, found.filter(keeps));
}
