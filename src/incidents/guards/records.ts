import pMap from "p-map";
import { digest } from "../../base/digest.ts";
import { type Resource, readResources } from "../../datahub/resources.ts";
import { nameOf } from "../../datahub/urn.ts";
import { walkDownstream } from "../../diagnosis/lineage/downstream.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { REINGESTION_MS } from "../../outbox/records.ts";
import { assertionUrnOf, type Guard, incidentUrnOf, openIncidentOf } from "../guard.ts";
import type { Schedule } from "../guard-schedule.ts";
import { restoreInvestigations } from "../investigation-records.ts";
import { type LockedSql, withIncidentLock } from "../lock.ts";
import { GUARD_RECORD } from "../record-shapes.ts";
import { type IncidentServices, QUEUES } from "../services.ts";
import { guardedTables, hastenGuards, loadGuards, type StoredGuard, type StoredGuards, upsertGuard } from "../store.ts";
import { saveIncidentInHistory, saveRunInHistory } from "./history.ts";
import { castDoubt } from "./incident-effects.ts";
import { guardEntry, incidentEntry, runEntry } from "./write-back.ts";

// Saves guards to the ledger and to DataHub, and restores them from DataHub.

/** Saves a guard with its history, and stages its record, assertion and tag, and its run if that is new. */
export async function saveGuard(
  { outbox }: IncidentServices,
  sql: LockedSql,
  guard: Guard,
  before?: Guard,
  schedule?: Schedule,
): Promise<void> {
  const { tableUrn, lastRun } = guard;
  await upsertGuard(sql, guard, schedule);
  const isNewRun = lastRun && lastRun.at !== before?.lastRun?.at;
  if (isNewRun) await saveRunInHistory(sql, guard, lastRun);
  await saveIncidentInHistory(sql, guard, before);
  await outbox.stage(sql, [guardEntry(guard), ...(isNewRun ? [runEntry(tableUrn, lastRun)] : [])]);
}

/** Replaces a guard with its record from DataHub, and brings its incidents and their doubts in line with that. */
async function replaceGuard(
  services: IncidentServices,
  sql: LockedSql,
  guard: Guard,
  before: Guard | undefined,
  below: string[],
): Promise<void> {
  const { outbox, reports, work, config } = services;
  const { tableUrn, incident } = guard;
  const [stale, open, now] = [openIncidentOf(before), openIncidentOf(guard), Date.now()];
  await saveGuard(services, sql, { ...guard, epoch: before ? before.epoch + 1 : 0 });
  if (stale && stale.number !== open?.number) {
    await reports.liftDoubt(sql, incidentUrnOf(tableUrn, stale.number));
    const ended = { ...stale, resolvedAt: now, resolution: `${nameOf(tableUrn)} has a later result` };
    if (stale.number !== incident?.number) await saveIncidentInHistory(sql, { ...guard, incident: ended }, before);
    const entry = incidentEntry(tableUrn, ended, config.datahub.actor);
    await outbox.discard(sql, [entry.key]);
    await outbox.stage(sql, [{ ...entry, published: true }]);
  }
  // The record can reach DataHub before its incident does, or before that incident's resolution.
  if (incident)
    await outbox.stage(sql, [{ ...incidentEntry(tableUrn, incident, config.datahub.actor), published: !open }]);
  if (open) await castDoubt(services, sql, tableUrn, open, below);
  if (guard.removed) return;
  await hastenGuards(sql, [tableUrn], 0, now);
  await work.mark(sql, QUEUES.guards, [tableUrn]);
}

/** Restores the guards whose record in DataHub is missing from the ledger or is newer, and queues them to run. */
export async function restoreGuards(services: IncidentServices, records: Resource<Guard>[]): Promise<void> {
  const { ledger, outbox, log } = services;
  const tables = records.map(({ body }) => body.tableUrn);
  const wanted = async (sql: Sql): Promise<[Resource<Guard>[], StoredGuards]> => {
    const [known, newer] = [await loadGuards(sql, tables), await outbox.records.newerAmong(sql, records)];
    return [records.filter((record) => !known.has(record.body.tableUrn) || newer.includes(record)), known];
  };
  const [found] = await wanted(ledger);
  if (found.length === 0) return;
  const blamed = found.map(({ body }) => body).filter(openIncidentOf);
  await restoreInvestigations(
    services,
    blamed.flatMap(({ incident }) => incident?.cases ?? []),
  );
  const walk = async ({ tableUrn }: Guard) => [tableUrn, (await walkDownstream(tableUrn, services)).urns] as const;
  const below = new Map(await pMap(blamed, walk, { concurrency: 4 }));
  await withIncidentLock(ledger, async (sql) => {
    const [taken, known] = await wanted(sql);
    for (const { body } of taken)
      await replaceGuard(services, sql, body, known.get(body.tableUrn)?.body, below.get(body.tableUrn) ?? []);
    await outbox.records.accept(sql, taken, ({ body }) => assertionUrnOf(body.tableUrn));
  });
  log.info({ guards: found.length }, "restored guards from DataHub");
}

/**
 * Returns the guards that can run now. If DataHub has a newer record of a guard, it is replaced and queued again. If
 * DataHub has lost it, it waits for its table to be ingested again, and is then published again with its open incident.
 */
export async function runnableAmong(services: IncidentServices, given: StoredGuard[]): Promise<StoredGuard[]> {
  const { outbox, datahub, ledger } = services;
  const keyOf = ({ body }: StoredGuard): string => assertionUrnOf(body.tableUrn);
  const replaced = await outbox.records.verify(given.map(keyOf));
  const guards = given.filter((guard) => !replaced.has(keyOf(guard)));
  const since = await outbox.records.lostSince(guards.map(keyOf));
  if (since.size === 0) return guards;
  const lost = guards.filter((guard) => since.has(keyOf(guard)));
  const tables = await datahub.read(
    lost.map(({ body }) => body.tableUrn),
    [],
  );
  const returning = lost.filter(
    (guard) => tables.has(guard.body.tableUrn) || Date.now() - (since.get(keyOf(guard)) as number) > REINGESTION_MS,
  );
  const keys = returning.flatMap((guard) => {
    const incident = openIncidentOf(guard.body);
    return incident ? [keyOf(guard), incidentUrnOf(guard.body.tableUrn, incident.number)] : keyOf(guard);
  });
  await withIncidentLock(ledger, (sql) => outbox.recreate(sql, keys));
  return guards.filter((guard) => !lost.includes(guard) || returning.includes(guard));
}

/** Queues the guards whose records DataHub has lost. `keys` are their outbox keys. */
export async function runLostGuards({ ledger, work }: IncidentServices, keys: string[]): Promise<void> {
  const tables = (await guardedTables(ledger)).filter((table) => keys.includes(assertionUrnOf(table)));
  await withIncidentLock(ledger, async (sql) => {
    await hastenGuards(sql, tables, 0, Date.now());
    await work.mark(sql, QUEUES.guards, tables);
  });
}

/** The guards of some tables, removed ones included. DataHub is asked about any table that the ledger does not know. */
export async function findGuards(services: IncidentServices, tables: string[]): Promise<StoredGuards> {
  const known = await loadGuards(services.ledger, tables);
  const ids = tables.filter((table) => !known.has(table)).map(digest);
  const records = await readResources<Guard>(services.datahub, "guard", ids, {
    shape: GUARD_RECORD,
    log: services.log,
  });
  if (records.size === 0) return known;
  await restoreGuards(services, [...records.values()]);
  return loadGuards(services.ledger, tables);
}
