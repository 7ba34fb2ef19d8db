import { groupBy } from "es-toolkit";
import pMap from "p-map";
import type { GuardSettings } from "../../config/metrics.ts";
import type { TableCheck } from "../../diagnosis/check.ts";
import { walkDownstream } from "../../diagnosis/lineage/downstream.ts";
import { type Guard, openIncidentOf, signatureOf, withRun } from "../guard.ts";
import { dueTimeOf, isOnTime, type Schedule, scheduleAfter } from "../guard-schedule.ts";
import { restoreInvestigations } from "../investigation-records.ts";
import { afterObservation } from "../load-delays.ts";
import { withIncidentLock } from "../lock.ts";
import { type IncidentServices, QUEUES } from "../services.ts";
import { guardsDueBefore, hastenAllGuards, loadGuard, loadGuards, type StoredGuard } from "../store.ts";
import { endGuardAlarm, guardInvestigationId, raiseGuardAlarm } from "../triggers.ts";
import { type CurrentCheck, checkNow } from "./check-now.ts";
import { castDoubt, prepareResolution } from "./incident-effects.ts";
import { runnableAmong, saveGuard } from "./records.ts";

/** What a run changes in a guard and its schedule, apart from its incident. Pure. */
export function afterRun(
  { body: before, schedule }: Pick<StoredGuard, "body" | "schedule">,
  check: TableCheck,
  now: number,
  settings: GuardSettings,
): { body: Guard; schedule: Schedule } {
  const { status, latestPeriod, cadence } = check;
  const previous = { status: before.lastRun?.status, schedule };
  const reliable = status === "pass" && previous.status === "pass" && isOnTime(schedule, now, settings);
  const observation = latestPeriod && { endsAt: latestPeriod.endsAt, now, cadence, reliable };
  const body = {
    ...withRun(before, check, now),
    epoch: before.epoch + (previous.status === status ? 0 : 1),
    baseline: check.baseline ?? before.baseline,
    arrivals: observation ? afterObservation(before.arrivals, observation) : before.arrivals,
    explained: status === "pass" ? null : before.explained,
  };
  return { body, schedule: scheduleAfter(body, check, previous, now, settings) };
}

/** A failure needs no new diagnosis while it is the same one, and the incident that accounts for it is open. */
async function isExplained({ ledger }: IncidentServices, guard: Guard, signature: string): Promise<boolean> {
  if (guard.explained?.signature !== signature) return false;
  const culprits = [...(await loadGuards(ledger, guard.explained.culprits)).values()];
  return [guard, ...culprits.map(({ body }) => body)].some(openIncidentOf);
}

async function saveRun(services: IncidentServices, stored: StoredGuard, { check, now }: CurrentCheck): Promise<void> {
  const { ledger, work, config } = services;
  const { body: before, revision } = stored;
  const { tableUrn } = before;
  const incident = openIncidentOf(before);
  const resolve = check.status === "pass" ? await prepareResolution(services, before) : undefined;
  // Lineage below an open incident can grow, and the index that lists it lags.
  const below = incident && !resolve ? await walkDownstream(tableUrn, services) : undefined;
  const unexplained = check.status === "fail" && !(await isExplained(services, before, signatureOf(check.finding)));
  const id = guardInvestigationId(tableUrn, before);
  if (unexplained) await restoreInvestigations(services, [id]);
  await withIncidentLock(ledger, async (sql) => {
    if ((await loadGuard(sql, tableUrn))?.revision !== revision) return work.mark(sql, QUEUES.guards, [tableUrn]);
    const { body, schedule } = afterRun(stored, check, now, config.guards);
    await saveGuard(services, sql, (await resolve?.(sql, body, "recovery")) ?? body, before, schedule);
    if (incident && below) await castDoubt(services, sql, tableUrn, incident, below.urns);
    if (unexplained) await raiseGuardAlarm(services, sql, { id, tableUrn, at: now });
    if (resolve && before.lastRun?.status !== "pass") await endGuardAlarm(services, sql, id, now);
  });
}

async function loadActive({ ledger }: IncidentServices, tables: string[]): Promise<StoredGuard[]> {
  return [...(await loadGuards(ledger, tables)).values()].filter(({ body }) => !body.removed);
}

/** Each warehouse's guards are checked and saved by themselves, so that a slow warehouse delays only its own. */
async function run(services: IncidentServices, given: StoredGuard[], { light = false } = {}): Promise<void> {
  const all = await runnableAmong(services, given);
  const byWarehouse = groupBy(all, ({ body }) => services.warehouses.connectionOf(body.tableUrn)?.settings.url ?? "");
  await pMap(Object.values(byWarehouse), async (guards) => {
    const checks = await checkNow(
      services,
      guards.map(({ body }) => body),
      { light },
    );
    await pMap(guards, (one, n) => saveRun(services, one, checks[n] as CurrentCheck), { concurrency: 4 });
  });
}

/** Runs guards, and reports each run. Only a pass resolves an incident, and only a diagnosis opens one. */
export async function runGuards(services: IncidentServices, tables: string[]): Promise<void> {
  await run(services, await loadActive(services, tables));
}

/** Queues guards for their times. Those with the same time are queued in one statement, so they leave in one job. */
async function queueGuards(services: IncidentServices, guards: { urn: string; dueAt: number }[]): Promise<void> {
  for (const [dueAt, some] of Object.entries(groupBy(guards, (guard) => guard.dueAt))) {
    const tables = some.map(({ urn }) => urn);
    await services.work.runLater(services.ledger, QUEUES.guards, tables, Number(dueAt) - Date.now());
  }
}

/** Runs the guards that are due. A guard can be queued early, or while it runs, so its schedule decides. */
export async function runDueGuards(services: IncidentServices, tables: string[]): Promise<void> {
  const guards = await loadActive(services, tables);
  const now = Date.now();
  const times = guards.map(({ body, schedule }) => ({ urn: body.tableUrn, dueAt: dueTimeOf(schedule, now) }));
  await queueGuards(
    services,
    times.filter(({ dueAt }) => dueAt > now && dueAt < now + services.config.guards.every),
  );
  await run(
    services,
    guards.filter(({ schedule }) => dueTimeOf(schedule, now) <= now),
    { light: true },
  );
}

/** Queues the guards that fall due before this is next called. At start all are due, since settings may have changed. */
export async function scheduleGuards(services: IncidentServices, atStart: boolean): Promise<void> {
  const { ledger, config } = services;
  const { every } = config.guards;
  if (atStart) await withIncidentLock(ledger, (sql) => hastenAllGuards(sql, every));
  const now = Date.now();
  const guards = await guardsDueBefore(ledger, now + every, now);
  const times = guards.map(({ urn, schedule }) => ({ urn, dueAt: Math.max(now, dueTimeOf(schedule, now)) }));
  await queueGuards(
    services,
    times.filter(({ dueAt }) => dueAt < now + every),
  );
}
