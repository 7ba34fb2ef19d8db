import { digest } from "../../base/digest.ts";
import { readResources } from "../../datahub/resources.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { type LockedSql, withIncidentLock } from "../lock.ts";
import { restoreInvestigations } from "../records.ts";
import { type IncidentServices, QUEUES } from "../services.ts";
import { loadGuards, type StoredGuards, upsertGuard } from "../store.ts";
import { type Guard, openIncidentOf } from "./guard.ts";
import type { Schedule } from "./schedule.ts";
import { guardEntry, incidentEntry, runEntry } from "./write-back.ts";

// Saves guards to the ledger and to DataHub, and takes them back from DataHub.

/** Saves a guard, and stages its record, assertion and tag, and its run if that is new. */
export async function saveGuard(
  { outbox }: IncidentServices,
  sql: LockedSql,
  guard: Guard,
  before?: Guard,
  schedule?: Schedule,
): Promise<void> {
  const { tableUrn, lastRun } = guard;
  await upsertGuard(sql, guard, schedule);
  const runs = lastRun && lastRun.at !== before?.lastRun?.at ? [runEntry(tableUrn, lastRun)] : [];
  await outbox.stage(sql, [guardEntry(guard), ...runs]);
}

/** Takes records from DataHub into a ledger that lacks them. Each guard then runs, which casts its doubts again. */
export async function restoreGuards(services: IncidentServices, records: Guard[]): Promise<void> {
  const { ledger, outbox, work, config, log } = services;
  const lacking = async (sql: Sql): Promise<Guard[]> => {
    const known = await loadGuards(
      sql,
      records.map(({ tableUrn }) => tableUrn),
    );
    return records.filter(({ tableUrn }) => !known.has(tableUrn));
  };
  const lost = await lacking(ledger);
  if (lost.length === 0) return;
  await restoreInvestigations(
    services,
    lost.flatMap((guard) => openIncidentOf(guard)?.cases ?? []),
  );
  await withIncidentLock(ledger, async (sql) => {
    for (const guard of await lacking(sql)) {
      await saveGuard(services, sql, guard);
      const incident = openIncidentOf(guard);
      if (incident) await outbox.stage(sql, [incidentEntry(guard.tableUrn, incident, config.datahub.actor)]);
      if (!guard.removed) await work.mark(sql, QUEUES.guards, [guard.tableUrn]);
    }
  });
  log.info({ guards: lost.length }, "rediscovered guards in DataHub");
}

/** The guards of some tables, removed ones included. DataHub is asked about any table that the ledger does not know. */
export async function findGuards(services: IncidentServices, tables: string[]): Promise<StoredGuards> {
  const known = await loadGuards(services.ledger, tables);
  const ids = tables.filter((table) => !known.has(table)).map(digest);
  const records = await readResources<Guard>(services.datahub, "guard", ids);
  if (records.size === 0) return known;
  await restoreGuards(services, [...records.values()]);
  return loadGuards(services.ledger, tables);
}
