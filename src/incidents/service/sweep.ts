import { chunk, range } from "es-toolkit";
import { type Resource, scrollResources } from "../../datahub/resources.ts";
import { upgradeOnce } from "../../ledger/upgrades.ts";
import { JUDGE_METRICS } from "../../metrics/judge.ts";
import { unjudgedModels } from "../../metrics/store.ts";
import { type Guard, openIncidentOf } from "../guard.ts";
import { pruneGuardHistory } from "../guards/history.ts";
import { restoreGuards } from "../guards/records.ts";
import { sweepRetrains } from "../guards/retrains.ts";
import { noteUrnOf } from "../guards/write-back.ts";
import type { InvestigationRecord } from "../investigation.ts";
import {
  applyEvents,
  investigationEntry,
  refreshInvestigations,
  restoreRecords,
  saveInvestigation,
} from "../investigation-records.ts";
import { transition } from "../lifecycle.ts";
import type { LifecycleEvent } from "../lifecycle-events.ts";
import { withIncidentLock } from "../lock.ts";
import { GUARD_RECORD, INVESTIGATION_RECORD } from "../record-shapes.ts";
import { type IncidentServices, QUEUES } from "../services.ts";
import * as store from "../store.ts";

// Periodic upkeep: restoring, retrying and pruning.

/** How many investigations one transaction handles, so that the incident lock is never held for long. */
const PAGE = 20;

async function restoreAllGuards(services: IncidentServices, signal: AbortSignal): Promise<void> {
  const { datahub, log } = services;
  for await (const page of scrollResources<Guard>(datahub, "guard", { shape: GUARD_RECORD, log })) {
    signal.throwIfAborted();
    await restoreGuards(services, [...page.values()]);
  }
}

/** For a ledger that is behind DataHub: restores the guards and verdicts that it lacks, before any job runs. */
export async function catchUpIncidents(services: IncidentServices, signal: AbortSignal): Promise<void> {
  await restoreAllGuards(services, signal);
  // An investigation has no record until its verdict, which may have come after the backup.
  await refreshInvestigations(services, await store.unfinishedInvestigations(services.ledger));
}

async function restoreFromDataHub(services: IncidentServices, signal: AbortSignal): Promise<void> {
  const { datahub, ledger, config, log } = services;
  await restoreAllGuards(services, signal);
  // A ledger that is not new lacks only the investigations that it has pruned, and must not restore those.
  if (!(await store.isNewLedger(ledger))) return;
  const parsing = { shape: INVESTIGATION_RECORD, log };
  for await (const page of scrollResources<InvestigationRecord>(datahub, "case", parsing)) {
    signal.throwIfAborted();
    const isRetained = ({ body }: Resource<InvestigationRecord>): boolean =>
      (body.outcome?.diagnosedAt ?? 0) > Date.now() - config.retention;
    await restoreRecords(services, [...page.values()].filter(isRetained));
  }
}

/** Version 0.1.0 left the notes of resolved incidents in DataHub's list of posts. */
async function deleteResolvedNotes({ datahub, ledger, outbox }: IncidentServices): Promise<void> {
  for await (const page of scrollResources<Guard>(datahub, "guard", { shape: GUARD_RECORD })) {
    const notes = [...page.values()].flatMap(({ body }) => {
      const resolved = (body.incident?.number ?? 0) - (openIncidentOf(body) ? 1 : 0);
      return range(resolved).map((n) => noteUrnOf(body.tableUrn, n + 1));
    });
    const entries = [...(await datahub.read(notes, [])).keys()].map((urn) => ({
      key: urn,
      kept: false,
      intents: [{ urn, create: "never" as const, remove: true }],
    }));
    await ledger.transaction((sql) => outbox.stage(sql, entries));
  }
}

/** Restores the guards and investigations that only DataHub has, and retries whatever has no verdict yet. */
export async function sweepIncidents(services: IncidentServices, atStart: boolean, signal: AbortSignal): Promise<void> {
  const { ledger, work, config } = services;
  await restoreFromDataHub(services, signal);
  await upgradeOnce(ledger, "delete-resolved-notes", () => deleteResolvedNotes(services));
  const swept: LifecycleEvent = { type: "swept", atStart, recentSince: Date.now() - config.diagnosis.recent };
  for (const page of chunk(await store.investigationsToSweep(ledger), PAGE)) {
    signal.throwIfAborted();
    await withIncidentLock(ledger, async (sql) => {
      for (const { id, outdated } of page) {
        const investigation = await store.loadInvestigation(sql, id);
        if (!investigation) continue;
        if (outdated) await saveInvestigation(services, sql, investigation);
        await applyEvents(services, sql, investigation, [swept]);
      }
    });
  }
  await sweepRetrains(services);
  // Work that became a dead letter gets another chance: its model may have been ingested, or GMS repaired.
  await work.mark(ledger, JUDGE_METRICS, await unjudgedModels(ledger));
  await work.mark(ledger, QUEUES.diagnose, await store.unfinishedInvestigations(ledger));
}

/** Prunes one page of investigations, and returns whether there may be more. */
function prunePage({ ledger, reports, outbox }: IncidentServices, before: Date): Promise<boolean> {
  return withIncidentLock(ledger, async (sql) => {
    const expired = await store.expiredInvestigations(sql, before, PAGE);
    for (const one of expired) {
      const { investigation, withdrawals } = transition(one, { type: "pruned" }, Date.now());
      for (const { reportUrn, cause } of withdrawals) await reports.withdrawReports(sql, [reportUrn], cause);
      await store.deleteInvestigation(sql, one.id);
      if (!investigation.outcome) continue;
      // A later point can bring DataHub's copy back, so that copy must say that the report is withdrawn.
      const entry = investigationEntry(investigation, investigation.outcome);
      await outbox.discard(sql, [entry.key]);
      await outbox.stage(sql, [{ ...entry, kept: false }]);
    }
    return expired.length === PAGE;
  });
}

/** Deletes the investigations that have not changed since a time, and withdraws every report that has none. */
export async function pruneInvestigations(services: IncidentServices, before: Date): Promise<void> {
  const { ledger, reports } = services;
  await store.pruneProfiles(ledger, before);
  await pruneGuardHistory(ledger, before);
  while (await prunePage(services, before));
  // A new ledger may have restored a report before its investigation, so the report only looks orphaned.
  if (await store.isNewLedger(ledger)) return;
  const orphaned = await store.orphanedReports(ledger, await reports.standingReports(ledger, before));
  for (const urns of chunk(orphaned, PAGE))
    await ledger.transaction((sql) => reports.withdrawReports(sql, urns, "its investigation has been pruned"));
}
