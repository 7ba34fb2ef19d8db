import { chunk } from "es-toolkit";
import { InputError, NotFoundError } from "../../base/errors.ts";
import { nameOf } from "../../datahub/urn.ts";
import { acceptTable, checkTable } from "../../diagnosis/check.ts";
import { walkUpstream } from "../../diagnosis/lineage/upstream.ts";
import { missingConnection } from "../../warehouse/warehouses.ts";
import type { Input, Output } from "../api.ts";
import { type CaseServices, inTurn, OvertakenError, type Stored, untilCurrent } from "../case.ts";
import { checkNow, type Present } from "./check-now.ts";
import { NO_ARRIVALS } from "./delays.ts";
import { assertionUrnOf, type Guard, guardViewOf, newGuard, runTimeOf, withRun } from "./guard.ts";
import { prepareResolution } from "./incidents.ts";
import { runGuards } from "./run.ts";
import { findGuards, loadGuards, saveGuard } from "./store.ts";

// What people do with guards.

export const GUARDS_PER_RUN = 50;

export async function listGuards(
  { ledger }: CaseServices,
  { state, limit, offset }: Input<"guards">,
): Promise<Output<"guards">> {
  const from = "from guards where state <> 'removed' and ($1::text is null or state = $1)";
  const [counted] = await ledger.query<{ total: number }>(`select count(*)::int as total ${from}`, [state]);
  const rows = await ledger.query<Stored<Guard>>(
    `select body ${from} order by array_position('{failing,error,pending,passing}', state), urn limit $2 offset $3`,
    [state, limit, offset],
  );
  return { total: counted?.total ?? 0, guards: rows.map(({ body }) => guardViewOf(body)) };
}

/** Guards every table upstream that a connection serves, and runs each once. */
export async function watch(services: CaseServices, { urn }: Input<"watch">): Promise<Output<"watch">> {
  const { ledger, outbox, warehouses } = services;
  const { tables: found, truncated } = await walkUpstream(urn, services);
  const urns = found.map((table) => table.urn);
  const tables = urns.filter(warehouses.serves);
  const skipped = urns
    .filter((one) => !warehouses.serves(one))
    .map((one) => ({ urn: one, why: missingConnection(one).why }));
  if (tables.length === 0)
    throw new InputError(
      `nothing to guard: ${skipped[0]?.why ?? `DataHub has no lineage from ${nameOf(urn)} to a table`}`,
    );
  for (const some of chunk(tables, GUARDS_PER_RUN)) {
    await findGuards(services, some);
    await inTurn(ledger, async (sql) => {
      const known = await loadGuards(sql, some);
      for (const table of some) {
        const before = known.get(table)?.body;
        if (before?.watchedFor.includes(urn)) continue;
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
  await outbox.publishNow(tables.map(assertionUrnOf));
  const guards = await loadGuards(ledger, tables);
  return { guards: tables.map((table) => guardViewOf(guards.get(table)?.body as Guard)), skipped, truncated };
}

async function guardOn(services: CaseServices, urn: string): Promise<Guard | undefined> {
  const guard = (await findGuards(services, [urn])).get(urn)?.body;
  return guard?.removed ? undefined : guard;
}

/** Applies a person's decision to a guard and resolves its incident, unless its standing has changed since it was read. */
async function decide(
  services: CaseServices,
  read: Guard,
  cause: string,
  change: (guard: Guard) => Guard,
): Promise<Guard> {
  const { tableUrn } = read;
  const resolve = await prepareResolution(services, read);
  const saved = await inTurn(services.ledger, async (sql) => {
    const before = (await loadGuards(sql, [tableUrn])).get(tableUrn)?.body;
    if (before?.epoch !== read.epoch || before.incident?.number !== read.incident?.number) throw new OvertakenError();
    const guard = change({ ...(await resolve(sql, before, cause)), epoch: before.epoch + 1, explained: null });
    await saveGuard(services, sql, guard, before);
    return guard;
  });
  await services.outbox.publishNow([assertionUrnOf(tableUrn)]);
  return saved;
}

/** Takes the table as it is now for normal. Its delay is learned afresh too, in case that is what has changed. */
function accept(services: CaseServices, urn: string): Promise<Output<"acceptGuard">> {
  return untilCurrent(async () => {
    const read = await guardOn(services, urn);
    if (!read) throw new NotFoundError(`there is no guard on ${urn}`);
    const [{ table, facts, now, check: found }] = (await checkNow(services, [read])) as [Present];
    const baseline = acceptTable(table, facts);
    const check = checkTable(table, { ...facts, learned: new Map([[urn, { baseline }]]) });
    if (check.status !== "pass") {
      const why = check.status === "fail" ? `it still ${check.finding.description}` : check.why;
      throw new InputError(`${nameOf(urn)} cannot be accepted as it is: ${why}`);
    }
    const arrivals = found.status === "fail" && found.finding.failureClass === "stale" ? NO_ARRIVALS : read.arrivals;
    const accepted = (guard: Guard): Guard => ({ ...withRun(guard, check, now), baseline: baseline ?? null, arrivals });
    return guardViewOf(await decide(services, read, "was accepted as it is", accepted));
  });
}

/** Its symptoms are accepted with it, or each would be blamed in turn for the same thing. */
export async function acceptGuard(
  services: CaseServices,
  { urn }: Input<"acceptGuard">,
): Promise<Output<"acceptGuard">> {
  const symptoms = await services.ledger.query<{ urn: string }>(
    "select urn from guards where state = 'failing' and (body #> '{explained,culprits}')::jsonb = $1 order by urn",
    [JSON.stringify([urn])],
  );
  const accepted = await accept(services, urn);
  for (const symptom of symptoms) {
    await accept(services, symptom.urn).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
    });
  }
  return accepted;
}

/** DataHub's health badge goes by an assertion's last result, even a soft-deleted one's, so the last is a success. */
export function retired(guard: Guard): Guard {
  const { tableUrn, createdAt, epoch, incident } = guard;
  const reason = "The guard was removed. This closes its record, and says nothing of the table.";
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
  services: CaseServices,
  { urn }: Input<"removeGuard">,
): Promise<Output<"removeGuard">> {
  const { ledger } = services;
  const named = await guardOn(services, urn);
  const unwatched = await inTurn(ledger, async (sql) => {
    const watched = await sql.query<Stored<Guard>>(
      "select body from guards where (body -> 'watchedFor')::jsonb ? $1 and urn <> $1 order by urn",
      [urn],
    );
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
    await untilCurrent(async () => {
      const read = await guardOn(services, table);
      if (read) await decide(services, read, "is no longer guarded", retired);
    });
  }
  return { urn, removed };
}
