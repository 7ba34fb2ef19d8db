import { clamp, isEqual } from "es-toolkit";
import { retryOnConflict, StaleRevisionError } from "../../base/conflict.ts";
import type { Verdict } from "../../diagnosis/diagnosis.ts";
import { pointsAround } from "../../metrics/store.ts";
import { dueOf } from "../as-of.ts";
import { type Examination, examine } from "../examine.ts";
import { type Guard, openIncidentOf, signatureOf } from "../guard.ts";
import { findGuards, saveGuard } from "../guards/records.ts";
import { faultsOf, type Investigation } from "../investigation.ts";
import { applyEvents, refreshInvestigations, restoreInvestigations } from "../investigation-records.ts";
import { transition } from "../lifecycle.ts";
import type { DiagnosisEvent, LifecycleEvent } from "../lifecycle-events.ts";
import { type LockedSql, withIncidentLock } from "../lock.ts";
import { openIncidentsOf } from "../outcome.ts";
import { type IncidentServices, QUEUES } from "../services.ts";
import { deleteInvestigation, loadGuard, loadInvestigation, unknownInvestigations } from "../store.ts";
import { guardInvestigationId, raiseGuardAlarm } from "../triggers.ts";
import { draftOutcome, prepareFiling } from "./filing.ts";
import { findRecheckTime } from "./recheck.ts";

// Makes the diagnoses that an investigation is waiting for, and gives each to the state table.

/** How long a warehouse may be away before anyone is told that a diagnosis could not be made. */
const QUIET_RETRY_MS = 8000;
/** A table that is missing gets a minute, in case a rebuild is swapping it. */
const RETRY_FOR_MS = { transient: 86_400_000, permanent: 60_000 };

const EVENTS: Record<Verdict, DiagnosisEvent["type"]> = {
  pipeline_failure: "found a culprit",
  real_world_anomaly: "found no fault",
  inconclusive: "could not tell",
};

const conflict = (): Error => new StaleRevisionError("the investigation changed during its diagnosis: try again");

/** Loads the investigation again. New alarms may have joined it, but any change to its verdict is a conflict. */
async function reload(sql: LockedSql, read: Investigation): Promise<Investigation> {
  const current = await loadInvestigation(sql, read.id);
  // A request is saved only together with its first verdict.
  if (!current && read.trigger.kind === "request") return read;
  const verdictOf = ({ moments, outcome }: Investigation): unknown => [
    moments[0],
    outcome?.reportUrn,
    outcome?.incidents,
  ];
  if (!current || !isEqual(verdictOf(current), verdictOf(read))) throw conflict();
  return current;
}

/**
 * Saves the diagnosis of an investigation as of `asOf`. After a warehouse outage, it schedules a retry with backoff.
 */
export async function saveDiagnosis(
  services: IncidentServices,
  read: Investigation,
  asOf: string,
  examination: Examination,
): Promise<Investigation> {
  const { diagnosis, outage } = examination;
  const now = Date.now();
  const waited = Math.max(0, now - (read.outageSince ?? now));
  // A permanent failure that an earlier verdict has already reported is left to the sweep.
  const isKnown =
    outage === "permanent" && read.outageSince === null && read.outcome?.diagnosis.verdict === "inconclusive";
  const retrying = outage !== undefined && !isKnown && waited < RETRY_FOR_MS[outage];
  const delayMs = outage === "permanent" ? clamp(3 * waited, 2000, 15_000) : clamp(waited / 4, 500, 900_000);
  const save = async (sql: LockedSql, current: Investigation, event: LifecycleEvent): Promise<Investigation> => {
    if (retrying) await services.work.runLater(sql, QUEUES.diagnose, [read.id], delayMs);
    return applyEvents(services, sql, current, [event]);
  };

  const doubtful = !diagnosis.culprit || faultsOf(diagnosis).some((fault) => fault.unverifiedInputs.length > 0);
  if (retrying && doubtful && waited < QUIET_RETRY_MS && read.trigger.kind !== "request")
    return withIncidentLock(services.ledger, async (sql) =>
      save(sql, await reload(sql, read), { type: "probe failed" }),
    );

  const draft = await draftOutcome(services, read, examination);
  const isLast = !retrying && read.moments.length <= 1 && openIncidentsOf(draft.outcome).length === 0;
  const recheckAt = isLast ? findRecheckTime(services, read, examination) : null;
  const type = EVENTS[diagnosis.verdict];
  const event: DiagnosisEvent = { type, asOf, outcome: draft.outcome, outage: Boolean(outage), retrying, recheckAt };
  const { filed } = transition(read, event, now);
  const file = filed ? await prepareFiling(services, read, examination, draft) : undefined;
  return withIncidentLock(services.ledger, async (sql) => {
    const current = await reload(sql, read);
    if (transition(current, event, now).filed !== filed) throw conflict();
    return save(sql, current, file ? { ...event, outcome: await file(sql) } : event);
  });
}

/** Guards raise no second incident on a table, and none on one whose guard someone has removed. */
function isBlamable(guard: Guard | undefined): boolean {
  return !openIncidentOf(guard) && !guard?.removed;
}

/** A failing guard gets a report only if its table is a culprit with no incident yet, or the walk was too long to tell. */
function needsReport({ subjectUrn, outcome }: Investigation, { diagnosis, guards }: Examination): boolean {
  const guard = guards.get(subjectUrn);
  return outcome !== null || diagnosis.truncated || (diagnosis.culpritUrn === subjectUrn && isBlamable(guard));
}

/** Replaces a symptom's investigation with its culprits', so that one fault has one report whichever guard failed first. */
async function handToCulprits(
  services: IncidentServices,
  read: Investigation,
  examination: Examination,
): Promise<void> {
  const { diagnosis, guards } = examination;
  const { id, subjectUrn } = read;
  const culprits = faultsOf(diagnosis).flatMap(({ urn }) => (urn === subjectUrn ? [] : urn));
  const alarms = culprits
    .filter((urn) => isBlamable(guards.get(urn)))
    .map((tableUrn) => ({ id: guardInvestigationId(tableUrn, guards.get(tableUrn)), tableUrn, at: Date.now() }));
  await restoreInvestigations(
    services,
    alarms.map((alarm) => alarm.id),
  );
  const finding = diagnosis.evidence.find(({ urn }) => urn === subjectUrn)?.findings[0];
  await withIncidentLock(services.ledger, async (sql) => {
    await reload(sql, read);
    await deleteInvestigation(sql, id);
    for (const alarm of alarms) await raiseGuardAlarm(services, sql, alarm);
    const guard = (await loadGuard(sql, subjectUrn))?.body;
    if (!finding || guard?.lastRun?.status !== "fail") return;
    await saveGuard(services, sql, { ...guard, explained: { signature: signatureOf(finding), culprits } }, guard);
  });
}

/** The time of the last good point before the first of an investigation's metrics regressed. */
async function findHealthyUntil(
  { ledger }: IncidentServices,
  investigation: Investigation,
): Promise<number | undefined> {
  const [first] = investigation.alarms.filter(({ kind }) => kind === "metric").sort((a, b) => a.from - b.from);
  if (!first?.metric) return undefined;
  const around = { at: first.from, before: 1, after: 0 };
  return (await pointsAround(ledger, investigation.subjectUrn, first.metric, around))[0]?.at;
}

/** Queues the recheck if it is due, and otherwise schedules this job for its time. Returns whether it was due. */
async function startRecheck(services: IncidentServices, { id, recheckAt }: Investigation): Promise<boolean> {
  const { ledger, work } = services;
  if (recheckAt === null) return false;
  if (recheckAt > Date.now())
    return work.runLater(ledger, QUEUES.diagnose, [id], recheckAt - Date.now()).then(() => false);
  await withIncidentLock(ledger, async (sql) => {
    const current = await loadInvestigation(sql, id);
    if (current?.recheckAt === recheckAt) await applyEvents(services, sql, current, [{ type: "recheck due" }]);
  });
  return true;
}

/** Makes an investigation's next diagnosis, and returns whether to look for another at once. */
async function diagnoseNext(services: IncidentServices, id: string, afterConflict: boolean): Promise<boolean> {
  // One that was pruned or handed over must not come back from DataHub.
  if ((await unknownInvestigations(services.ledger, [id])).length > 0) return false;
  // A ledger that was restored under a running daemon may be waiting for a verdict that DataHub already has.
  await refreshInvestigations(services, [id]);
  const read = await loadInvestigation(services.ledger, id);
  if (!read) return false;
  const [asOf] = read.moments;
  if (asOf === undefined) return startRecheck(services, read);
  const now = Date.now();
  const byGuard = read.trigger.kind === "guard";
  // A conflict shows that the evidence was out of date, so no earlier probe will do.
  const probedSince = afterConflict ? now : Math.min(read.queuedAt, now);
  const options = { byGuard, probedSince, healthyUntil: await findHealthyUntil(services, read) };
  const due = byGuard ? { instant: now } : dueOf(asOf, now);
  const examination = await examine(services, read.subjectUrn, due, (tables) => findGuards(services, tables), options);
  // A shared probe can be older than a recovery that a guard has seen since.
  for (const table of examination.culprits.keys()) {
    const resolvedAt = examination.guards.get(table)?.incident?.resolvedAt ?? 0;
    if (resolvedAt > probedSince && resolvedAt <= now) throw conflict();
  }
  if (byGuard && !needsReport(read, examination)) return handToCulprits(services, read, examination).then(() => false);
  return (await saveDiagnosis(services, read, asOf, examination)).outageSince === null;
}

export async function investigate(services: IncidentServices, id: string, signal: AbortSignal): Promise<void> {
  while (await retryOnConflict((conflicts) => diagnoseNext(services, id, conflicts > 0))) signal.throwIfAborted();
}
