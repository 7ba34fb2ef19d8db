import { chunk } from "es-toolkit";
import { scrollResources } from "../datahub/resources.ts";
import { JUDGE_METRICS } from "../metrics/judge.ts";
import { unjudgedModels } from "../metrics/store.ts";
import type { Guard } from "./guards/guard.ts";
import { restoreGuards } from "./guards/records.ts";
import type { InvestigationRecord } from "./investigation.ts";
import { transition } from "./lifecycle.ts";
import type { LifecycleEvent } from "./lifecycle-events.ts";
import { withIncidentLock } from "./lock.ts";
import { pruneProfiles } from "./profile-store.ts";
import { applyEvents, investigationEntry, restoreRecords, saveInvestigation } from "./records.ts";
import { type IncidentServices, QUEUES } from "./services.ts";
import * as store from "./store.ts";

// Periodic upkeep: restoring, retrying and pruning.

/** Investigations in one transaction, so that the incident lock is never held for long. */
const PAGE = 20;

async function restoreFromDataHub(services: IncidentServices, signal: AbortSignal): Promise<void> {
  const { datahub, ledger, config } = services;
  for await (const page of scrollResources<Guard>(datahub, "guard")) {
    signal.throwIfAborted();
    await restoreGuards(services, [...page.values()]);
  }
  // An older ledger lacks only the investigations that it has pruned, and must not take those back.
  if (!(await store.isNewLedger(ledger))) return;
  for await (const page of scrollResources<InvestigationRecord>(datahub, "case")) {
    signal.throwIfAborted();
    const isRetained = ({ outcome }: InvestigationRecord): boolean =>
      (outcome?.diagnosedAt ?? 0) > Date.now() - config.retention;
    await restoreRecords(services, [...page.values()].filter(isRetained));
  }
}

/** Takes back the guards and investigations that only DataHub has, and looks again at what has no answer yet. */
export async function sweepIncidents(services: IncidentServices, atStart: boolean, signal: AbortSignal): Promise<void> {
  const { ledger, work, config } = services;
  await restoreFromDataHub(services, signal);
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
  // Work that became a dead letter gets another chance: its model may have been ingested, or GMS mended.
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
  await pruneProfiles(ledger, before);
  while (await prunePage(services, before));
  // A new ledger may have taken a report back from DataHub before its investigation.
  if (await store.isNewLedger(ledger)) return;
  const orphaned = await store.orphanedReports(ledger, await reports.standingReports(ledger, before));
  for (const urns of chunk(orphaned, PAGE))
    await ledger.transaction((sql) => reports.withdrawReports(sql, urns, "its investigation has been pruned"));
}
