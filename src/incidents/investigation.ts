import type { Diagnosis, Fault } from "../diagnosis/diagnosis.ts";
import type { ClosedBy, IncidentView, Trigger } from "./api.ts";

/** A verdict, with the report and the incidents that were filed for it. */
export interface InvestigationOutcome {
  diagnosis: Diagnosis;
  diagnosedAt: number;
  reportUrn: string;
  /** One incident for each fault, in the order of `faultsOf`. */
  incidents: IncidentView[];
}

/** One reason for an investigation: a metric's regression, a group of alerts, a guard's failure or a request. */
export interface AlarmRecord {
  id: string;
  kind: Trigger["kind"];
  metric: string | null;
  from: number;
  /** The date or time as of which it asks to be diagnosed. */
  asOf: string;
  recoveredAt: number | null;
}

/**
 * An investigation, as stored in the ledger's `cases` table and in its record in DataHub. Only `transition` changes
 * one. Times are milliseconds since 1970.
 */
export interface Investigation {
  id: string;
  subjectUrn: string;
  /** Its first alarm. */
  trigger: Trigger;
  alarms: AlarmRecord[];
  /** When the last of its alarms recovered. Null while any is open. */
  recoveredAt: number | null;
  /** The as-of dates or times that are waiting to be diagnosed, in order. */
  moments: string[];
  /** When Vigil last queued a diagnosis, or a retry of one. Probes made since then are recent enough for it. */
  queuedAt: number;
  /** The latest day on which a bad point has led to a diagnosis. Empty if the next bad point should lead to one. */
  through: string;
  /** The time of the latest bad point that led to a diagnosis. */
  lastBadAt: number;
  /** When to diagnose again even if no further point arrives. */
  recheckAt: number | null;
  /** When a probe first failed for the first of `moments`. */
  outageSince: number | null;
  outcome: InvestigationOutcome | null;
  /** Whether the outcome's report is still served. */
  reportStands: boolean;
  /** Counts its reports, so that a verdict that returns gets a new one. */
  reportCount: number;
  /** The closed incidents of earlier outcomes, oldest first. */
  earlierIncidents: IncidentView[];
  /** When a person closed it. Finding a culprit undoes that. */
  dismissedAt?: number | null;
}

/** The fields that every version of Vigil has stored. */
export type InvestigationRecord = Partial<Investigation> &
  Pick<
    Investigation,
    "id" | "subjectUrn" | "trigger" | "recoveredAt" | "moments" | "through" | "outageSince" | "outcome"
  >;

/** Creates an investigation with no alarm. Give it the first through `transition`. */
export function newInvestigation(id: string, subjectUrn: string, trigger: Trigger, now: number): Investigation {
  const queue = { moments: [], queuedAt: now, through: "", lastBadAt: 0, recheckAt: null, outageSince: null };
  const verdict = { outcome: null, reportStands: false, reportCount: 0, earlierIncidents: [] };
  return { id, subjectUrn, trigger, alarms: [], recoveredAt: null, ...queue, ...verdict };
}

/** Version 0.1.0 stored only the sentence that says how an incident ended. */
export function closedByOf(incident: { resolution: string | null; closedBy?: ClosedBy | null }): ClosedBy | null {
  const { resolution, closedBy } = incident;
  if (closedBy || resolution === null) return closedBy ?? null;
  if (resolution.endsWith(" is no longer guarded")) return "removal";
  if (resolution.endsWith(" was accepted as it is")) return "acceptance";
  return resolution.endsWith(" recovered") ? "recovery" : "rediagnosis";
}

/** Fills in the fields that version 0.1.0 did not store. There, an investigation had one alarm, with its own id. */
export function fromRecord(record: InvestigationRecord): Investigation {
  if (record.alarms) return record as Investigation;
  const { id, subjectUrn, trigger, recoveredAt, moments, outcome } = record;
  const from = Date.parse(trigger.at);
  const asOf = outcome?.diagnosis.asOf ?? moments[0] ?? trigger.at;
  const incidents = outcome?.incidents.map((one) => ({ ...one, closedBy: closedByOf(one) })) ?? [];
  return {
    ...newInvestigation(id, subjectUrn, trigger, outcome?.diagnosedAt ?? from),
    ...record,
    alarms: [{ id, kind: trigger.kind, metric: trigger.metric, from, asOf, recoveredAt }],
    lastBadAt: from,
    outcome: outcome && { ...outcome, incidents },
    reportStands: outcome !== null && !incidents[0]?.resolvedAt,
    reportCount: outcome ? 1 : 0,
  };
}

export function plainTrigger(kind: Trigger["kind"], at: number): Trigger {
  return { kind, at: isoOf(at), metric: null, value: null, limits: null };
}

/** Whether a model's metrics or alerts started it, so that they can also say when the model has recovered. */
export function followsMetrics({ trigger }: Investigation): boolean {
  return trigger.kind === "metric" || trigger.kind === "alert";
}

export function faultsOf({ culprit, otherFaults }: Diagnosis): Fault[] {
  return culprit ? [culprit, ...otherFaults] : [];
}

export function isoOf(time: number): string;
export function isoOf(time: number | null): string | null;
export function isoOf(time: number | null): string | null {
  return time === null ? null : new Date(time).toISOString();
}
