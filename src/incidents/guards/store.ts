import { digest } from "../../base/digest.ts";
import { readResources } from "../../datahub/resources.ts";
import type { Sql } from "../../ledger/ledger.ts";
import { type CaseServices, inTurn, QUEUES, type Stored } from "../case.ts";
import { restoreCases } from "../store.ts";
import { type Guard, openIncidentOf, stateOf } from "./guard.ts";
import { guardEntry, incidentEntry, runEntry } from "./write-back.ts";

export type StoredGuards = Map<string, Stored<Guard>>;

export async function loadGuards(sql: Sql, tables: string[]): Promise<StoredGuards> {
  if (tables.length === 0) return new Map();
  const rows = await sql.query<Stored<Guard>>("select body, revision from guards where urn = any ($1)", [tables]);
  return new Map(rows.map((row) => [row.body.tableUrn, row]));
}

/** Saves a guard, and stages its record, assertion and tag, and its run if that is new. Call it in turn. */
export async function saveGuard({ outbox }: CaseServices, sql: Sql, guard: Guard, before?: Guard): Promise<void> {
  const { tableUrn, removed, lastRun } = guard;
  await sql.query(
    `insert into guards (urn, state, body) values ($1, $2, $3)
     on conflict (urn) do update set revision = guards.revision + 1, state = $2, body = $3`,
    [tableUrn, removed ? "removed" : stateOf(guard), JSON.stringify(guard)],
  );
  const runs = lastRun && lastRun.at !== before?.lastRun?.at ? [runEntry(tableUrn, lastRun)] : [];
  await outbox.stage(sql, [guardEntry(guard), ...runs]);
}

/** Takes records from DataHub into a ledger that lacks them. Each guard then runs, which casts its doubts again. */
export async function restoreGuards(services: CaseServices, records: Guard[]): Promise<void> {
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
  await restoreCases(
    services,
    lost.flatMap((guard) => openIncidentOf(guard)?.cases ?? []),
  );
  await inTurn(ledger, async (sql) => {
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
export async function findGuards(services: CaseServices, tables: string[]): Promise<StoredGuards> {
  const known = await loadGuards(services.ledger, tables);
  const ids = tables.filter((table) => !known.has(table)).map(digest);
  const records = await readResources<Guard>(services.datahub, "guard", ids);
  if (records.size === 0) return known;
  await restoreGuards(services, [...records.values()]);
  return loadGuards(services.ledger, tables);
}
