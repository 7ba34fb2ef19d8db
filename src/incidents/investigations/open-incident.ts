import { StaleRevisionError } from "../../base/conflict.ts";
import { currentOwners } from "../../datahub/owners.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { TableCheck } from "../../diagnosis/check.ts";
import type { Fault } from "../../diagnosis/diagnosis.ts";
import { ageOf } from "../../diagnosis/due.ts";
import type { Downstream } from "../../diagnosis/lineage/downstream.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { IncidentView } from "../api.ts";
import type { Examination } from "../examine.ts";
import {
  type Guard,
  type Incident,
  incidentViewOf,
  newGuard,
  nextIncidentOf,
  openIncidentOf,
  signatureOf,
  withRun,
} from "../guard.ts";
import { scheduleAfterBlame } from "../guard-schedule.ts";
import { checkNow } from "../guards/check-now.ts";
import { asRemoved } from "../guards/commands.ts";
import { castDoubt, notifyOfIncident, prepareResolution } from "../guards/incident-effects.ts";
import { saveGuard } from "../guards/records.ts";
import { incidentEntry } from "../guards/write-back.ts";
import type { Investigation } from "../investigation.ts";
import type { LockedSql } from "../lock.ts";
import type { IncidentServices } from "../services.ts";
import { loadGuard } from "../store.ts";
import { noticeDiagnosisOf } from "./reading.ts";
import { incidentWording } from "./report.ts";

// Opens or joins the incident on a culprit. Each `prepare` function reads DataHub first, and returns the writes to make
// under the incident lock.

/** A fault that was diagnosed as of longer ago than this may be over, so the table is checked again. */
const MAY_BE_OVER_MS = 86_400_000;
const MAX_SUBJECTS = 100;

/** The prepared writes that blame one table. */
export interface Blame {
  /** The incident that it expects to open or join. */
  incident: IncidentView;
  commit(sql: LockedSql): Promise<IncidentView>;
}

const conflict = (table: string): Error =>
  new StaleRevisionError(`the guard on ${nameOf(table)} changed during a diagnosis: try again`);

/** Loads the guard again. Throws if its result has changed, or a person has acted on it, since `read`. */
export async function requireSameEpoch(sql: Sql, table: string, read: Guard | undefined): Promise<Guard | undefined> {
  const guard = (await loadGuard(sql, table))?.body;
  if ((guard?.epoch ?? 0) !== (read?.epoch ?? 0)) throw conflict(table);
  return guard;
}

function joined(incident: Incident, id: string, owed: string | null): Incident {
  const latest = (owed ?? "") > (incident.owed ?? "") ? owed : incident.owed;
  return { ...incident, owed: latest, cases: [...new Set([...incident.cases, id])] };
}

/**
 * Prepares to join the culprit's open incident, or to open one. The guard takes the diagnosis's baseline, which the
 * table must return to. A past fault that is already over is recorded once, as a resolved incident with no tag or
 * message.
 */
export async function prepareBlame(
  services: IncidentServices,
  investigation: Investigation,
  examination: Examination,
  fault: Fault,
): Promise<Blame> {
  const { datahub, outbox, config } = services;
  const { diagnosis, due, guards, culprits } = examination;
  const [table, now] = [fault.urn, Date.now()];
  const { check, below } = culprits.get(table) as { check: TableCheck; below: Downstream };
  const read = guards.get(table);
  const alreadyOpen = openIncidentOf(read);
  const owed = "date" in due ? due.date : null;
  const signature = signatureOf(fault);
  const subjects = (below.models.length > 0 ? below.models : [investigation.subjectUrn]).slice(0, MAX_SUBJECTS);
  const opening: Incident = {
    number: nextIncidentOf(read),
    failureClass: fault.failureClass,
    signature,
    ...incidentWording(fault, below.models, diagnosis.asOf, now),
    owed,
    cases: [investigation.id],
    subjects,
    openedAt: now,
    resolvedAt: null,
    resolution: null,
  };
  const guarding = (guard = newGuard(table, now)): Guard => ({
    ...guard,
    removed: false,
    baseline: check.baseline ?? guard.baseline,
    incident: opening,
  });

  const repeated = read?.incident?.signature === signature ? read.incident : undefined;
  const mayBeOver = !alreadyOpen && investigation.trigger.kind !== "guard" && (repeated || ageOf(due) > MAY_BE_OVER_MS);
  // A diagnosis of the distant past was not given the guard's baseline, and so knows nothing of what was accepted since.
  const todays = ageOf(due) > config.diagnosis.recent && read?.baseline ? { baseline: read.baseline } : {};
  const [[current], owners] = await Promise.all([
    mayBeOver ? checkNow(services, [{ ...guarding(read), ...todays }]) : [],
    alreadyOpen ? [] : currentOwners(datahub, table, subjects),
  ]);
  const over = current?.check.status === "pass" ? current : undefined;
  const recorded = alreadyOpen ?? (over && repeated);
  const ending = {
    resolvedAt: now,
    resolution: `${nameOf(table)} had already recovered`,
    closedBy: "recovery",
  } as const;
  const incident = over ? { ...opening, ...ending } : opening;

  const commit = async (sql: LockedSql): Promise<IncidentView> => {
    const before = await requireSameEpoch(sql, table, read);
    const open = openIncidentOf(before);
    if (before && open) {
      await saveGuard(services, sql, { ...guarding(before), incident: joined(open, investigation.id, owed) }, before);
      return incidentViewOf(table, open);
    }
    if (recorded) return incidentViewOf(table, recorded);
    if (nextIncidentOf(before) !== opening.number) throw conflict(table);
    const guard = withRun(guarding(before), over?.check ?? check, now);
    const status = over
      ? { baseline: over.check.baseline ?? guard.baseline, explained: null }
      : { explained: { signature, culprits: [] } };
    const schedule = { ...scheduleAfterBlame(now, config.guards), ...(over && { backoffSince: null }) };
    await saveGuard(services, sql, { ...guard, ...status, incident }, before, schedule);
    await outbox.stage(sql, [incidentEntry(table, incident, config.datahub.actor)]);
    if (!over) {
      await castDoubt(services, sql, table, incident, below.urns);
      await notifyOfIncident(services, sql, table, incident, owners, noticeDiagnosisOf(investigation));
    }
    return incidentViewOf(table, incident);
  };
  return { incident: incidentViewOf(table, recorded ?? incident), commit };
}

/**
 * Prepares to remove an investigation from the incident of a table that has turned out to be a symptom. That happens
 * when an unreachable input can be probed again. If no other investigation blames the table, the incident is closed,
 * and so is a guard that existed only for it.
 */
export async function prepareRelease(
  services: IncidentServices,
  id: string,
  read: Guard,
): Promise<(sql: LockedSql) => Promise<void>> {
  const resolve = await prepareResolution(services, read);
  return async (sql) => {
    const before = await requireSameEpoch(sql, read.tableUrn, read);
    const open = openIncidentOf(before);
    if (!before || !open) return;
    const left: Guard = { ...before, incident: { ...open, cases: open.cases.filter((other) => other !== id) } };
    if (open.cases.some((other) => other !== id)) return saveGuard(services, sql, left, before);
    const resolved = await resolve(sql, left, "rediagnosis");
    const wanted = before.watchedFor.length > 0 || open.number > 1;
    await saveGuard(services, sql, wanted ? resolved : asRemoved(resolved), before);
  };
}
