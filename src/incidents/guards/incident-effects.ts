import { currentOwners } from "../../datahub/owners.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { NoticeDiagnosis } from "../../notify/model.ts";
import type { ClosedBy } from "../api.ts";
import { type Guard, type Incident, incidentIdOf, incidentUrnOf, incidentViewOf, openIncidentOf } from "../guard.ts";
import { applyEvents, restoreInvestigations } from "../investigation-records.ts";
import type { LockedSql } from "../lock.ts";
import type { IncidentServices } from "../services.ts";
import { hastenGuards, loadInvestigations, symptomsOf } from "../store.ts";
import { incidentEntry } from "./write-back.ts";

// What opening or closing an incident does to memories, notifications and investigations.

/** Makes the memories at or below an incident's table suspect. */
export function castDoubt(
  { reports }: IncidentServices,
  sql: Sql,
  table: string,
  incident: Incident,
  below: string[],
): Promise<void> {
  const { number, summary, openedAt: time } = incident;
  return reports.setDoubt(sql, { incident: incidentUrnOf(table, number), culprit: table, summary, time }, [
    table,
    ...below,
  ]);
}

/** Stages the notices that an incident has opened or closed. They share a key, so its models get one message. */
export function notifyOfIncident(
  { notices }: IncidentServices,
  sql: Sql,
  table: string,
  incident: Incident,
  owners: string[],
  diagnosis: NoticeDiagnosis | undefined,
): Promise<void> {
  const { number, subjects, summary, resolution } = incident;
  const step = resolution === null ? "opened" : "resolved";
  const about = { event: `incident.${step}`, entity: table, owners, diagnosis, reason: resolution ?? summary } as const;
  const cause = `${incidentIdOf(table, number)}-${step}`;
  return notices.stage(
    sql,
    subjects.map((subject) => ({ ...about, cause, subject })),
  );
}

/** What follows the table's name in an incident's resolution. */
const RESOLUTIONS: Record<ClosedBy, string> = {
  recovery: "has recovered",
  acceptance: "was accepted as it is",
  removal: "is no longer guarded, and was not seen to recover",
  rediagnosis: "is only a symptom: the cause is further upstream",
};

/** Closes a guard's open incident, if it has one, and returns the guard for the caller to save. */
export type ResolveIncident = (sql: LockedSql, guard: Guard, closedBy: ClosedBy) => Promise<Guard>;

/**
 * Reads what closing the guard's incident needs. The function returned lifts its doubts, withdraws its reports and
 * resolves it in DataHub.
 */
export async function prepareResolution(services: IncidentServices, read: Guard): Promise<ResolveIncident> {
  const { datahub, outbox, reports, config } = services;
  const { tableUrn } = read;
  const openIncident = openIncidentOf(read);
  if (!openIncident) return async (_, guard) => guard;
  const urn = incidentUrnOf(tableUrn, openIncident.number);
  const [owners] = await Promise.all([
    currentOwners(datahub, tableUrn, openIncident.subjects),
    restoreInvestigations(services, openIncident.cases),
  ]);

  return async (sql, guard, closedBy) => {
    const open = openIncidentOf(guard);
    if (!open) return guard;
    const now = Date.now();
    const resolution = `${nameOf(tableUrn)} ${RESOLUTIONS[closedBy]}`;
    const incident = { ...open, resolvedAt: Math.max(now, open.openedAt), resolution, closedBy };
    const type = closedBy === "recovery" ? "table recovered" : "person decided";
    const event = { type, incident: incidentViewOf(tableUrn, incident), settleMs: config.guards.every } as const;
    for (const investigation of await loadInvestigations(sql, open.cases)) {
      // An investigation stays on the list after a later verdict has named other culprits.
      const blamesIt = investigation.outcome?.incidents.some((one) => one.urn === urn);
      if (blamesIt) await applyEvents(services, sql, investigation, [event]);
    }
    // Its symptoms' guards have backed off, and should recover soon after it, so they are run sooner.
    if (closedBy === "recovery") await hastenGuards(sql, await symptomsOf(sql, tableUrn), config.guards.every, now);
    await reports.liftDoubt(sql, urn);
    await outbox.stage(sql, [incidentEntry(tableUrn, incident, config.datahub.actor)]);
    const [id] = open.cases;
    await notifyOfIncident(services, sql, tableUrn, incident, owners, id ? { id } : undefined);
    return { ...guard, incident, epoch: guard.epoch + 1 };
  };
}
