import { currentOwners } from "../../datahub/owners.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { CaseServices } from "../case.ts";
import { loadCases, restoreCases, saveCase } from "../store.ts";
import { type Guard, type Incident, incidentIdOf, incidentUrnOf, incidentViewOf, openIncidentOf } from "./guard.ts";
import { incidentEntry, type ShownIncident } from "./write-back.ts";

/** Makes the memories at or below an incident's table suspect. */
export function castDoubt(
  { reports }: CaseServices,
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

/** One cause for all of an incident's models, so that they share one message. */
export function announce(
  { notices }: CaseServices,
  sql: Sql,
  table: string,
  incident: Incident,
  owners: string[],
): Promise<void> {
  const { number, subjects, summary, resolution } = incident;
  const step = resolution === null ? "opened" : "resolved";
  const about = { event: `incident.${step}`, entity: table, owners, reason: resolution ?? summary } as const;
  const cause = `${incidentIdOf(table, number)}-${step}`;
  return notices.stage(
    sql,
    subjects.map((subject) => ({ ...about, cause, subject })),
  );
}

/** Resolves a guard's open incident, if it has one, and returns the guard for the caller to save. Call it in turn. */
export type Resolve = (sql: Sql, guard: Guard, cause: string) => Promise<Guard>;

/** Reads what it takes to undo an incident: its doubts, its reports, its note and its standing in DataHub. */
export async function prepareResolution(services: CaseServices, read: Guard): Promise<Resolve> {
  const { datahub, ledger, outbox, reports, config } = services;
  const { tableUrn } = read;
  const standing = openIncidentOf(read);
  if (!standing) return async (_, guard) => guard;
  const urn = incidentUrnOf(tableUrn, standing.number);
  const [entities, owners] = await Promise.all([
    datahub.read([urn], ["incidentInfo"]),
    currentOwners(datahub, tableUrn, standing.subjects),
    restoreCases(services, standing.cases),
  ]);
  const shown = entities.get(urn)?.aspects.incidentInfo as ShownIncident | undefined;
  // After a lost ledger, a report that has not been taken back yet could not be withdrawn.
  const filed = [...(await loadCases(ledger, standing.cases)).values()];
  await reports.followDocuments(filed.flatMap(({ body }) => body.outcome?.reportUrn ?? []));

  return async (sql, guard, cause) => {
    const open = openIncidentOf(guard);
    if (!open) return guard;
    const resolution = `${nameOf(tableUrn)} ${cause}`;
    const incident = { ...open, resolvedAt: Math.max(Date.now(), open.openedAt), resolution };
    const withdrawn: string[] = [];
    for (const { body: found } of (await loadCases(sql, open.cases)).values()) {
      if (!found.outcome) continue;
      const incidents = found.outcome.incidents.map((one) =>
        one.urn === urn ? incidentViewOf(tableUrn, incident) : one,
      );
      const headline = incidents[0]?.urn === urn;
      if (headline) withdrawn.push(found.outcome.reportUrn);
      const retries = headline && { moments: [], outageSince: null };
      await saveCase(services, sql, { ...found, ...retries, outcome: { ...found.outcome, incidents } });
    }
    await reports.withdrawReports(sql, withdrawn, resolution);
    await reports.liftDoubt(sql, urn);
    await outbox.stage(sql, [incidentEntry(tableUrn, incident, config.datahub.actor, shown)]);
    await announce(services, sql, tableUrn, incident, owners);
    return { ...guard, incident, epoch: guard.epoch + 1 };
  };
}
