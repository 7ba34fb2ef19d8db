import type { IncidentView } from "./api.ts";
import type { AlarmRecord, Investigation, InvestigationOutcome } from "./investigation.ts";

/** A point beyond a metric's limits: when it was measured, and the as-of that it asks for. */
export interface BadPoint {
  at: number;
  asOf: string;
}

/** A diagnosis has finished. */
export interface DiagnosisEvent {
  type: "found a culprit" | "found no fault" | "could not tell";
  /** The entry of `moments` that it answers. */
  asOf: string;
  /** What would be filed for it. */
  outcome: InvestigationOutcome;
  /** Some table that has a connection could not be probed. */
  outage: boolean;
  /** The same as-of will be diagnosed again, because of that outage. */
  retrying: boolean;
  /** When to diagnose again, because a load that was not yet due will be due then. */
  recheckAt: number | null;
}

/** Everything that can happen to an investigation. */
export type LifecycleEvent =
  /** An alarm has begun, or has further bad points. */
  | { type: "regressed"; alarm: AlarmRecord; badPoints: BadPoint[] }
  | { type: "recovered"; alarmId: string; at: number }
  | { type: "recheck due" }
  | DiagnosisEvent
  /** A probe failed so recently that the diagnosis is tried again before anyone is told. */
  | { type: "probe failed" }
  /** An incident has closed. `settleMs` is the time to give the tables below it to be rebuilt. */
  | { type: "table recovered" | "person decided"; incident: IncidentView; settleMs: number }
  /** Someone has read a verdict that blames no table, and has closed it. */
  | { type: "person closed it" }
  /** Verdicts since `recentSince` are recent. Settings can have changed only `atStart`. */
  | { type: "swept"; atStart: boolean; recentSince: number }
  | { type: "pruned" };

function withAlarms(investigation: Investigation, alarms: AlarmRecord[]): Investigation {
  const ends = alarms.flatMap(({ recoveredAt }) => recoveredAt ?? []);
  return { ...investigation, alarms, recoveredAt: ends.length < alarms.length ? null : Math.max(0, ...ends) };
}

/** Only a "recovered" event ends an alarm that is open. */
function withAlarm(investigation: Investigation, alarm: AlarmRecord): Investigation {
  const { alarms, recoveredAt } = investigation;
  const known = alarms.find(({ id }) => id === alarm.id);
  if (!known) return withAlarms(investigation, [...alarms, alarm]);
  const from = Math.min(known.from, alarm.from);
  const updated = { ...known, from, recoveredAt: alarm.recoveredAt === null ? null : known.recoveredAt };
  const next = withAlarms(
    investigation,
    alarms.map((one) => (one === known ? updated : one)),
  );
  return alarm.recoveredAt === null ? next : { ...next, recoveredAt };
}

function afterDiagnosis(investigation: Investigation, event: DiagnosisEvent, now: number): Investigation {
  const { moments, outageSince } = investigation;
  if (event.retrying) {
    const queued = moments.includes(event.asOf) ? moments : [event.asOf, ...moments];
    return { ...investigation, moments: queued, queuedAt: now, outageSince: Math.min(outageSince ?? now, now) };
  }
  const rechecks = [investigation.recheckAt, event.recheckAt].filter((time) => time !== null);
  return {
    ...investigation,
    moments: moments.filter((asOf) => asOf !== event.asOf),
    outageSince: null,
    recheckAt: rechecks.length > 0 ? Math.min(...rechecks) : null,
  };
}

/** Records the facts that an event brings, which hold in every state. What to do about them is in the state table. */
export function recordEvent(investigation: Investigation, event: LifecycleEvent, now: number): Investigation {
  const { alarms, outcome, outageSince } = investigation;
  switch (event.type) {
    case "regressed":
      return withAlarm(investigation, event.alarm);
    case "recovered":
      return withAlarms(
        investigation,
        alarms.map((alarm) => (alarm.id === event.alarmId ? { ...alarm, recoveredAt: event.at } : alarm)),
      );
    case "pruned":
      return withAlarms(
        investigation,
        alarms.map((alarm) => ({ ...alarm, recoveredAt: alarm.recoveredAt ?? now })),
      );
    case "recheck due":
      return { ...investigation, recheckAt: null };
    case "probe failed":
      return { ...investigation, queuedAt: now, outageSince: Math.min(outageSince ?? now, now) };
    case "table recovered":
    case "person decided": {
      const incidents = outcome?.incidents.map((one) => (one.urn === event.incident.urn ? event.incident : one)) ?? [];
      return { ...investigation, outcome: outcome && { ...outcome, incidents } };
    }
    case "person closed it":
    case "swept":
      return investigation;
    default:
      return afterDiagnosis(investigation, event, now);
  }
}
