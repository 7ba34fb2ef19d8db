import { currentOwners } from "../datahub/owners.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Check } from "../diagnosis/check.ts";
import type { Fault } from "../diagnosis/diagnosis.ts";
import type { Downstream } from "../diagnosis/lineage/downstream.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { IncidentView } from "./api.ts";
import { type Case, type CaseServices, OvertakenError } from "./case.ts";
import { ageOf, type Examination } from "./examine.ts";
import { checkNow } from "./guards/check-now.ts";
import { retired } from "./guards/commands.ts";
import {
  type Guard,
  type Incident,
  incidentUrnOf,
  incidentViewOf,
  newGuard,
  nextIncidentOf,
  openIncidentOf,
  signatureOf,
  withRun,
} from "./guards/guard.ts";
import { announce, castDoubt, prepareResolution } from "./guards/incidents.ts";
import { loadGuards, saveGuard } from "./guards/store.ts";
import { incidentEntry } from "./guards/write-back.ts";
import { incidentWording } from "./report.ts";

/** A moment older than this is history, and its fault may be over. */
const PAST_MS = 86_400_000;
const MAX_SUBJECTS = 100;

/** What blaming one table will do. Everything that it needs has been read. */
export interface Blame {
  incidentUrn: string;
  /** Call it in turn. */
  commit(sql: Sql): Promise<IncidentView>;
}

/** The guard as it is now, unless it has passed, failed or been decided on since the evidence was taken. */
export async function stillCurrent(sql: Sql, table: string, read: Guard | undefined): Promise<Guard | undefined> {
  const guard = (await loadGuards(sql, [table])).get(table)?.body;
  if ((guard?.epoch ?? 0) !== (read?.epoch ?? 0)) throw new OvertakenError();
  return guard;
}

function joined(incident: Incident, { id }: Case, owed: string | null): Incident {
  const latest = (owed ?? "") > (incident.owed ?? "") ? owed : incident.owed;
  return { ...incident, owed: latest, cases: [...new Set([...incident.cases, id])] };
}

/**
 * A case joins its culprit's open incident, or opens one. A fault in the past that is over by now goes on record as a
 * resolved incident, once, and tags nothing and wakes nobody.
 */
export async function prepareBlame(
  services: CaseServices,
  found: Case,
  examination: Examination,
  fault: Fault,
): Promise<Blame> {
  const { datahub, outbox, config } = services;
  const { diagnosis, due, guards, culprits } = examination;
  const [table, now] = [fault.urn, Date.now()];
  const { check, below } = culprits.get(table) as { check: Check; below: Downstream };
  const read = guards.get(table);
  const standing = openIncidentOf(read);
  const owed = "date" in due ? due.date : null;
  const signature = signatureOf(fault);
  const subjects = (below.models.length > 0 ? below.models : [found.subjectUrn]).slice(0, MAX_SUBJECTS);
  const opening: Incident = {
    number: nextIncidentOf(read),
    failureClass: fault.failureClass,
    signature,
    ...incidentWording(fault, below.models, diagnosis.asOf, now),
    owed,
    cases: [found.id],
    subjects,
    openedAt: now,
    resolvedAt: null,
    resolution: null,
  };
  const guarding = (guard = newGuard(table, now)): Guard => ({
    ...guard,
    removed: false,
    baseline: guard.baseline ?? check.baseline ?? null,
    incident: opening,
  });

  const repeated = read?.incident?.signature === signature ? read.incident : undefined;
  const mayBeOver = !standing && found.trigger.kind !== "guard" && (repeated || ageOf(due) > PAST_MS);
  const [[present], owners] = await Promise.all([
    mayBeOver ? checkNow(services, [guarding(read)]) : [],
    standing ? [] : currentOwners(datahub, table, subjects),
  ]);
  const over = present?.check.status === "pass" ? present : undefined;
  const recorded = standing ?? (over && repeated);

  const commit = async (sql: Sql): Promise<IncidentView> => {
    const before = await stillCurrent(sql, table, read);
    const open = openIncidentOf(before);
    if (before && open) {
      await saveGuard(services, sql, { ...before, incident: joined(open, found, owed) }, before);
      return incidentViewOf(table, open);
    }
    if (recorded) return incidentViewOf(table, recorded);
    if (nextIncidentOf(before) !== opening.number) throw new OvertakenError();
    const incident = over
      ? { ...opening, resolvedAt: now, resolution: `${nameOf(table)} had already recovered` }
      : opening;
    const explained = over ? null : { signature, culprits: [] };
    await saveGuard(
      services,
      sql,
      { ...withRun(guarding(before), over?.check ?? check, now), incident, explained },
      before,
    );
    await outbox.stage(sql, [incidentEntry(table, incident, config.datahub.actor)]);
    if (!over) {
      await castDoubt(services, sql, table, incident, below.urns);
      await announce(services, sql, table, incident, owners);
    }
    return incidentViewOf(table, incident);
  };
  return { incidentUrn: incidentUrnOf(table, (recorded ?? opening).number), commit };
}

/**
 * Takes a case off the incident of a table that it now finds to be only a symptom, as it does once an input that was
 * away can be probed. The last to leave resolves the incident, and removes a guard that existed for nothing else.
 */
export async function prepareRelease(
  services: CaseServices,
  { id }: Case,
  read: Guard,
): Promise<(sql: Sql) => Promise<void>> {
  const resolve = await prepareResolution(services, read);
  return async (sql) => {
    const before = await stillCurrent(sql, read.tableUrn, read);
    const open = openIncidentOf(before);
    if (!before || !open) return;
    const left: Guard = { ...before, incident: { ...open, cases: open.cases.filter((other) => other !== id) } };
    if (open.cases.some((other) => other !== id)) return saveGuard(services, sql, left, before);
    const resolved = await resolve(sql, left, "is only a symptom: the cause lies further up");
    const wanted = before.watchedFor.length > 0 || open.number > 1;
    await saveGuard(services, sql, wanted ? resolved : retired(resolved), before);
  };
}
