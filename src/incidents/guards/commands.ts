import { chunk } from "es-toolkit";
import pMap from "p-map";
import { retryOnConflict, StaleRevisionError } from "../../base/conflict.ts";
import { InputError, NotFoundError } from "../../base/errors.ts";
import { isModel } from "../../datahub/model-versions.ts";
import { nameOf } from "../../datahub/urn.ts";
import { walkUpstream } from "../../diagnosis/lineage/upstream.ts";
import { linkAdvice } from "../../diagnosis/summary.ts";
import { missingConnection } from "../../warehouse/warehouses.ts";
import type { Input, Output } from "../api.ts";
import { assertionUrnOf, type Guard, guardViewOf, newGuard, runTimeOf } from "../guard.ts";
import type { Schedule } from "../guard-schedule.ts";
import { withIncidentLock } from "../lock.ts";
import type { IncidentServices } from "../services.ts";
import { guardsWatchedFor, listGuardRows, loadGuard, loadGuards, type StoredGuard } from "../store.ts";
import { prepareResolution } from "./incident-effects.ts";
import { findGuards, saveGuard } from "./records.ts";
import { runGuards } from "./run.ts";
import { watchedSubjects } from "./watched.ts";

// The `list`, `watch`, `run` and `remove` commands for guards, and the step that they share with `accept`.

export const GUARDS_PER_RUN = 50;

export async function listGuards({ ledger }: IncidentServices, input: Input<"guards">): Promise<Output<"guards">> {
  const { total, items } = await listGuardRows(ledger, input);
  return { total, guards: items.map(guardViewOf) };
}

/**
 * Guards some tables for the sake of what is at `urn`, and runs each once. When it is `extending` an earlier watch, it
 * brings back neither a guard nor a watch that a person has removed.
 */
export async function guardTables(
  services: IncidentServices,
  urn: string,
  tables: string[],
  { extending = false } = {},
): Promise<void> {
  const { ledger } = services;
  for (const some of chunk(tables, GUARDS_PER_RUN)) {
    await findGuards(services, some);
    await withIncidentLock(ledger, async (sql) => {
      if (extending && !(await watchedSubjects(sql)).includes(urn)) return;
      const known = await loadGuards(sql, some);
      for (const table of some) {
        const before = known.get(table)?.body;
        if (before?.watchedFor.includes(urn) || (extending && before?.removed)) continue;
        const guard = before ?? newGuard(table, Date.now());
        await saveGuard(
          services,
          sql,
          { ...guard, removed: false, watchedFor: [...guard.watchedFor, urn].sort() },
          before,
        );
      }
    });
    await runGuards(services, some);
  }
}

/** Guards every table upstream that a connection serves, and runs each once. */
export async function watch(services: IncidentServices, { urn }: Input<"watch">): Promise<Output<"watch">> {
  const { ledger, outbox, warehouses } = services;
  const { tables: found, truncated } = await walkUpstream(urn, services);
  const urns = found.map((table) => table.urn);
  const tables = urns.filter(warehouses.serves);
  const skipped = urns
    .filter((one) => !warehouses.serves(one))
    .map((one) => ({ urn: one, why: missingConnection(one).why }));
  if (tables.length === 0) {
    const remedy = skipped.length === 0 && isModel(urn) ? linkAdvice(urn) : undefined;
    const why = skipped[0]?.why ?? `DataHub has no lineage from ${nameOf(urn)} to a table`;
    throw new InputError(`nothing to guard: ${why}`, { remedy });
  }
  await guardTables(services, urn, tables);
  await outbox.publishNow(tables.map(assertionUrnOf));
  const guards = await loadGuards(ledger, tables);
  return { guards: tables.map((table) => guardViewOf(guards.get(table) as StoredGuard)), skipped, truncated };
}

export async function findActiveGuard(services: IncidentServices, urn: string): Promise<Guard | undefined> {
  const guard = (await findGuards(services, [urn])).get(urn)?.body;
  return guard?.removed ? undefined : guard;
}

/** Runs a guard whether or not it is due, and answers with that run. */
export function runGuard(services: IncidentServices, { urn }: Input<"runGuard">): Promise<Output<"runGuard">> {
  const askedAt = Date.now();
  return retryOnConflict(async () => {
    if (!(await findActiveGuard(services, urn))) throw new NotFoundError(`there is no guard on ${urn}`);
    await runGuards(services, [urn]);
    const stored = (await loadGuard(services.ledger, urn)) as StoredGuard;
    // A run is dropped if the guard changes meanwhile, and an older result must not be taken for this one.
    if (stored.body.removed || (stored.body.lastRun?.at ?? 0) < askedAt)
      throw new StaleRevisionError(`the guard on ${nameOf(urn)} could not be run just now: try again`);
    await services.outbox.publishNow([assertionUrnOf(urn)]);
    return guardViewOf(stored);
  });
}

/** What a person has decided about one guard. */
export interface Decision {
  /** The guard as it was when the decision was prepared. */
  read: Guard;
  closedBy: "acceptance" | "removal";
  change(guard: Guard): Guard;
  schedule?: Schedule;
}

/**
 * Applies decisions and closes their incidents in one transaction. Throws if any guard has changed since it was read.
 */
export async function applyDecisions(services: IncidentServices, decisions: Decision[]): Promise<void> {
  const prepared = await pMap(
    decisions,
    async (one) => ({ ...one, resolve: await prepareResolution(services, one.read) }),
    { concurrency: 4 },
  );
  await withIncidentLock(services.ledger, async (sql) => {
    for (const { read, closedBy, change, schedule, resolve } of prepared) {
      const before = (await loadGuard(sql, read.tableUrn))?.body;
      if (before?.epoch !== read.epoch || before.incident?.number !== read.incident?.number)
        throw new StaleRevisionError(`the guard on ${nameOf(read.tableUrn)} changed meanwhile: try again`);
      const guard = change({ ...(await resolve(sql, before, closedBy)), epoch: before.epoch + 1, explained: null });
      await saveGuard(services, sql, guard, before, schedule);
    }
  });
  await services.outbox.publishNow(decisions.map(({ read }) => assertionUrnOf(read.tableUrn)));
}

/**
 * The guard once it is removed. Its last run is a success, because DataHub's health badge follows an assertion's last
 * result even after a soft delete.
 */
export function asRemoved(guard: Guard): Guard {
  const { tableUrn, createdAt, epoch, incident } = guard;
  const reason = "The guard was removed. This result only closes its history: the table was not checked.";
  const lastRun = {
    at: runTimeOf(guard, Date.now()),
    status: "pass",
    reason,
    failureClass: null,
    evidence: {},
  } as const;
  return { ...newGuard(tableUrn, createdAt), removed: true, epoch: epoch + 1, incident, lastRun };
}

/** Removes a table's guard. Given what `watch` was given, it removes those that only that call asked for. */
export async function removeGuard(
  services: IncidentServices,
  { urn }: Input<"removeGuard">,
): Promise<Output<"removeGuard">> {
  const { ledger } = services;
  const named = await findActiveGuard(services, urn);
  const unwatched = await withIncidentLock(ledger, async (sql) => {
    const watched = await guardsWatchedFor(sql, urn);
    const guards = named
      ? []
      : watched.map(({ body }) => ({ ...body, watchedFor: body.watchedFor.filter((one) => one !== urn) }));
    for (const guard of guards) await saveGuard(services, sql, guard, guard);
    return guards;
  });
  if (!named && unwatched.length === 0) throw new NotFoundError(`there is no guard on or for ${urn}`);
  const unwanted = named
    ? [named]
    : unwatched.filter(({ watchedFor, incident }) => watchedFor.length === 0 && !incident);
  const removed = unwanted.map(({ tableUrn }) => tableUrn);
  for (const table of removed) {
    await retryOnConflict(async () => {
      const read = await findActiveGuard(services, table);
      if (read) await applyDecisions(services, [{ read, closedBy: "removal", change: asRemoved }]);
    });
  }
  return { urn, removed };
}
