import { DAY_MS } from "../base/dates.ts";
import { digest } from "../base/digest.ts";
import { NotFoundError } from "../base/errors.ts";
import { isLive } from "../datahub/aspects.ts";
import { isUrn } from "../datahub/urn.ts";
import type { Alarm } from "../metrics/alarm.ts";
import { judgeMetrics, resolveSentName } from "../metrics/judge.ts";
import type { Trigger } from "./api.ts";
import { asOfPoint } from "./as-of.ts";
import { type Guard, nextIncidentOf } from "./guard.ts";
import { type AlarmRecord, isoOf, newInvestigation, plainTrigger } from "./investigation.ts";
import { applyEvents, restoreInvestigations } from "./investigation-records.ts";
import type { LifecycleEvent } from "./lifecycle-events.ts";
import { type LockedSql, withIncidentLock } from "./lock.ts";
import type { IncidentServices } from "./services.ts";
import { type InvestigationSummary, loadInvestigation, summariesFor } from "./store.ts";

// Turns regressions, alerts and failing guards into events for their investigations.

/** Alarms that begin further apart than this may well have different causes, even if they overlap. */
const TOGETHER_MS = DAY_MS;

function overlap(one: AlarmRecord, other: AlarmRecord): boolean {
  const endOf = ({ recoveredAt }: AlarmRecord): number => recoveredAt ?? Number.POSITIVE_INFINITY;
  return one.from <= endOf(other) && other.from <= endOf(one);
}

/** Finds the investigation that already has this alarm, or else one whose metric regressed at about the same time. */
export function investigationFor(alarm: AlarmRecord, known: InvestigationSummary[]): InvestigationSummary | undefined {
  const accompanies = (other: AlarmRecord): boolean =>
    other.metric !== null && (other.metric !== alarm.metric || other.kind !== alarm.kind) && overlap(alarm, other);
  return (
    known.find(({ alarms }) => alarms.some(({ id }) => id === alarm.id)) ??
    known.findLast(({ at, alarms }) => Math.abs(alarm.from - at) <= TOGETHER_MS && alarms.some(accompanies))
  );
}

function recordOf({ id, kind, metric, from, trigger, recoveredAt }: Alarm, now: number): AlarmRecord {
  return { id, kind, metric, from, asOf: asOfPoint(trigger, now), recoveredAt };
}

function triggerOf({ kind, metric, trigger, limits }: Alarm): Trigger {
  return { kind, at: isoOf(trigger.at), metric, value: trigger.value, limits };
}

/** Recoveries come last, so that one metric's recovery does not close what another's regression keeps open. */
function eventsOf(alarms: Alarm[], now: number): LifecycleEvent[] {
  const regressions = alarms.map((alarm): LifecycleEvent => {
    const badPoints = alarm.badPoints.map((point) => ({ at: Math.min(point.at, now), asOf: asOfPoint(point, now) }));
    return { type: "regressed", alarm: recordOf(alarm, now), badPoints };
  });
  const recoveries = alarms.flatMap(({ id, recoveredAt }): LifecycleEvent[] =>
    recoveredAt === null ? [] : [{ type: "recovered", alarmId: id, at: recoveredAt }],
  );
  return [...regressions, ...recoveries];
}

/** Gives each alarm to its investigation. One that fits none starts its own, which takes the alarm's id. */
async function raiseAlarms(services: IncidentServices, sql: LockedSql, model: string, alarms: Alarm[]): Promise<void> {
  const now = Date.now();
  const known = await summariesFor(sql, model);
  const assigned = new Map<string, [Alarm, ...Alarm[]]>();
  for (const alarm of alarms) {
    const record = recordOf(alarm, now);
    const summary = investigationFor(record, known) ?? { id: alarm.id, at: alarm.trigger.at, alarms: [] };
    if (summary.alarms.length === 0) known.push(summary);
    summary.alarms = [...summary.alarms.filter(({ id }) => id !== alarm.id), record];
    if (!assigned.get(summary.id)?.push(alarm)) assigned.set(summary.id, [alarm]);
  }
  for (const [id, own] of assigned) {
    const before = (await loadInvestigation(sql, id)) ?? newInvestigation(id, model, triggerOf(own[0]), now);
    await applyEvents(services, sql, before, eventsOf(own, now));
  }
}

async function requireModel({ datahub }: IncidentServices, model: string): Promise<void> {
  if (isLive((await datahub.read([model], ["status"])).get(model))) return;
  throw new NotFoundError(`metrics arrived for ${model}, which DataHub does not have: check the URN, or ingest it`);
}

/** Judges a model's new points and alerts, and passes what they show to its investigations. */
export async function judgeModel(services: IncidentServices, model: string): Promise<void> {
  if (!isUrn(model)) return resolveSentName(services, model);
  const { ledger } = services;
  const { changed, resolved, isFirst, commit } = await judgeMetrics(services, model);
  const known = changed.length + resolved.length > 0 ? await summariesFor(ledger, model) : [];
  const endOf = new Map(known.flatMap(({ alarms }) => alarms.map(({ id, recoveredAt }) => [id, recoveredAt])));
  const alarms = [...changed, ...resolved.filter(({ id }) => endOf.get(id) === null)];
  if (!isFirst && alarms.length === 0) return commit(ledger);
  const unknown = alarms.map(({ id }) => id).filter((id) => !endOf.has(id));
  await Promise.all([requireModel(services, model), restoreInvestigations(services, unknown)]);
  await withIncidentLock(ledger, async (sql) => {
    await commit(sql);
    await raiseAlarms(services, sql, model, alarms);
  });
}

/** The id of the investigation that a failing guard starts. It stays the same until the table's next incident opens. */
export function guardInvestigationId(tableUrn: string, guard: Guard | undefined): string {
  return digest(["guard", tableUrn, nextIncidentOf(guard)]);
}

/** Starts the investigation of a table whose guard failed at `at`, unless it is under way. Restore it first. */
export async function raiseGuardAlarm(
  services: IncidentServices,
  sql: LockedSql,
  { id, tableUrn, at }: { id: string; tableUrn: string; at: number },
): Promise<void> {
  const before = (await loadInvestigation(sql, id)) ?? newInvestigation(id, tableUrn, plainTrigger("guard", at), at);
  const alarm: AlarmRecord = { id, kind: "guard", metric: null, from: at, asOf: isoOf(at), recoveredAt: null };
  await applyEvents(services, sql, before, [{ type: "regressed", alarm, badPoints: [] }]);
}

/** Ends the alarm of a guard that passes again although no incident was opened for its failure. */
export async function endGuardAlarm(services: IncidentServices, sql: LockedSql, id: string, at: number): Promise<void> {
  const investigation = await loadInvestigation(sql, id);
  if (investigation) await applyEvents(services, sql, investigation, [{ type: "recovered", alarmId: id, at }]);
}
