import { round } from "es-toolkit";
import { DAY_MS, dayOf } from "../base/dates.ts";
import { digest } from "../base/digest.ts";
import type { Baseline, Learned } from "../diagnosis/baseline.ts";
import { acceptanceOf, type TableCheck } from "../diagnosis/check.ts";
import type { Cadence, FailureClass, Finding } from "../diagnosis/diagnosis.ts";
import type { ClosedBy, GuardRunView, GuardView, IncidentView } from "./api.ts";
import { deadlineRunOf, type Schedule } from "./guard-schedule.ts";
import { closedByOf, isoOf } from "./investigation.ts";
import { type Arrivals, learnedDelay, NO_ARRIVALS } from "./load-delays.ts";

export interface Incident {
  /** The table's incidents are numbered from 1, and the number is part of the incident's URN. */
  number: number;
  failureClass: FailureClass;
  /** See `signatureOf`. */
  signature: string;
  /** Plain text. */
  summary: string;
  /** Markdown. */
  text: string;
  /**
   * The date through which a diagnosis was told that data is due. The table has not recovered until it has that data.
   */
  owed: string | null;
  /** The ids of the investigations that blame the table for it. */
  cases: string[];
  /** The models that the table feeds. Its notifications are about them. */
  subjects: string[];
  openedAt: number;
  resolvedAt: number | null;
  resolution: string | null;
  /** Absent while it is open, and from incidents that version 0.1.0 closed. */
  closedBy?: ClosedBy;
}

export interface GuardRun {
  at: number;
  /** The time of the first of the unbroken runs with this status. Version 0.1.0 did not store it. */
  since?: number;
  status: TableCheck["status"];
  reason: string | null;
  failureClass: FailureClass | null;
  evidence: Finding["evidence"];
}

/** One table's guard, as stored in the ledger. Times are milliseconds since 1970. */
export interface Guard {
  tableUrn: string;
  createdAt: number;
  /** A removed guard stays as a record, so that a later incident on its table is a new one. */
  removed: boolean;
  /** The URNs that `vigil guard watch` was given when it asked for this guard. */
  watchedFor: string[];
  /**
   * Rises when its result changes or a person acts on it. A diagnosis that began at an earlier epoch is out of date.
   */
  epoch: number;
  cadence: Cadence | null;
  /** The freshness interval that its assertion in DataHub states. */
  thresholdHours: number | null;
  baseline: Baseline | null;
  arrivals: Arrivals;
  lastRun: GuardRun | null;
  /** The failure that a diagnosis has accounted for, and the other tables that it blamed. */
  explained: { signature: string; culprits: string[] } | null;
  /** Its latest incident, whether open or resolved. */
  incident: Incident | null;
}

export function newGuard(tableUrn: string, now: number): Guard {
  const unlearned = { cadence: null, thresholdHours: null, baseline: null, arrivals: NO_ARRIVALS };
  const unrun = { lastRun: null, explained: null, incident: null };
  return { tableUrn, createdAt: now, removed: false, watchedFor: [], epoch: 0, ...unlearned, ...unrun };
}

export const assertionUrnOf = (tableUrn: string): string => `urn:li:assertion:vigil-${digest(tableUrn)}`;

export const incidentIdOf = (tableUrn: string, number: number): string => `vigil-${digest([tableUrn, number])}`;

export const incidentUrnOf = (tableUrn: string, number: number): string =>
  `urn:li:incident:${incidentIdOf(tableUrn, number)}`;

export function openIncidentOf(guard: Guard | undefined): Incident | undefined {
  return guard?.incident?.resolvedAt === null ? guard.incident : undefined;
}

export const nextIncidentOf = (guard: Guard | undefined): number => (guard?.incident?.number ?? 0) + 1;

/** Identifies a fault. It stays the same from run to run for as long as the fault lasts. */
export function signatureOf({
  failureClass,
  column,
  since,
}: Pick<Finding, "failureClass" | "column" | "since">): string {
  return JSON.stringify([failureClass, column, since]);
}

/** A version 1 baseline does not say when its table's fault began, but the open incident does. */
function baselineOf(guard: Guard): Baseline | undefined {
  const { baseline } = guard;
  const incident = openIncidentOf(guard);
  if (baseline?.version !== 1 || baseline.fault || !incident) return baseline ?? undefined;
  const date = (JSON.parse(incident.signature) as (string | null)[])[2];
  const since = date ? dayOf(date) : Math.floor(incident.openedAt / DAY_MS);
  return { ...baseline, fault: { since, through: since, judgedDays: 0 } };
}

export function learnedBy(guard: Guard): Learned {
  const { arrivals, cadence } = guard;
  return { baseline: baselineOf(guard), delayMs: learnedDelay(arrivals, cadence) };
}

/** The time to give a new run. It must be after the last, because DataHub identifies and orders runs by time. */
export function runTimeOf({ lastRun }: Guard, now: number): number {
  return Math.max(now, (lastRun?.at ?? 0) + 1);
}

/** The hours from the table's last load to the run that would find the next one missing. */
function thresholdOf({ evidence, nextPeriod, cadence }: TableCheck): number | null {
  if (typeof evidence.threshold_hours !== "number") return null;
  const waitMs = nextPeriod ? deadlineRunOf(nextPeriod.dueAt, cadence) - nextPeriod.dueAt : 0;
  // The evidence is rounded to a tenth of an hour, which must not add a whole one here.
  return Math.ceil(evidence.threshold_hours + waitMs / 3_600_000 - 0.06);
}

const sinceOf = ({ since, at }: GuardRun): number => since ?? at;

/** The guard with a check as its latest run. */
export function withRun(guard: Guard, check: TableCheck, now: number): Guard {
  const { status, evidence } = check;
  const [reason, failureClass] =
    check.status === "fail"
      ? [check.finding.description, check.finding.failureClass]
      : [
          check.status === "unknown" ? [check.why, check.configure].filter(Boolean).join(": ") : acceptanceOf(check),
          null,
        ];
  const at = runTimeOf(guard, now);
  const since = guard.lastRun?.status === status ? sinceOf(guard.lastRun) : at;
  return {
    ...guard,
    cadence: check.cadence ?? guard.cadence,
    thresholdHours: thresholdOf(check) ?? (status === "pass" ? null : guard.thresholdHours),
    lastRun: { at, since, status, reason, failureClass, evidence },
  };
}

const RUN_STATES = { pass: "passing", fail: "failing", unknown: "error" } as const;

export function guardStateOf(guard: Guard): GuardView["state"] {
  if (guard.lastRun) return RUN_STATES[guard.lastRun.status];
  return openIncidentOf(guard) ? "failing" : "pending";
}

/** An open incident outlasts a run that could not probe the table, and the loss of the ledger. */
function failingSinceOf(guard: Guard): number | null {
  const times = [
    openIncidentOf(guard)?.openedAt,
    guard.lastRun?.status === "fail" ? sinceOf(guard.lastRun) : undefined,
  ];
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? Math.min(...known) : null;
}

export function runViewOf({ at, status, reason, failureClass, evidence }: GuardRun): GuardRunView {
  return { at: isoOf(at), state: RUN_STATES[status], reason, failureClass, evidence };
}

export function incidentViewOf(tableUrn: string, incident: Incident): IncidentView {
  const { number, openedAt, resolvedAt, resolution } = incident;
  const urns = { urn: incidentUrnOf(tableUrn, number), tableUrn, assertionUrn: assertionUrnOf(tableUrn) };
  return {
    ...urns,
    openedAt: isoOf(openedAt),
    resolvedAt: isoOf(resolvedAt),
    resolution,
    closedBy: closedByOf(incident),
  };
}

export function guardViewOf({ body: guard, schedule }: { body: Guard; schedule: Schedule | null }): GuardView {
  const { tableUrn, lastRun, cadence, watchedFor } = guard;
  const [incident, delay] = [openIncidentOf(guard), learnedBy(guard).delayMs];
  return {
    tableUrn,
    assertionUrn: assertionUrnOf(tableUrn),
    state: guardStateOf(guard),
    reason: lastRun?.reason ?? null,
    failureClass: lastRun?.failureClass ?? null,
    cadence,
    lastRunAt: isoOf(lastRun?.at ?? null),
    nextRunAt: isoOf(schedule?.nextRunAt ?? null),
    failingSince: isoOf(failingSinceOf(guard)),
    evidence: lastRun?.evidence ?? {},
    learnedDelayHours: delay === undefined ? null : round(delay / 3_600_000, 1),
    watchedFor,
    symptomOf: guard.explained?.culprits ?? [],
    incidentUrn: incident ? incidentUrnOf(tableUrn, incident.number) : null,
    createdAt: isoOf(guard.createdAt),
  };
}
