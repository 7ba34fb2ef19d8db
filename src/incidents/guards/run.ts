import pMap from "p-map";
import { digest } from "../../base/digest.ts";
import { walkDownstream } from "../../diagnosis/lineage/downstream.ts";
import { type Case, type CaseServices, inTurn, isoOf, newCase, plainTrigger, QUEUES, type Stored } from "../case.ts";
import { addCases, restoreCases } from "../store.ts";
import { checkNow, type Present } from "./check-now.ts";
import { afterSighting } from "./delays.ts";
import { type Guard, nextIncidentOf, openIncidentOf, signatureOf, withRun } from "./guard.ts";
import { castDoubt, prepareResolution } from "./incidents.ts";
import { loadGuards, saveGuard } from "./store.ts";

/** The investigation that a failing table starts. It has one id until the table's next incident opens. */
export function guardCase(tableUrn: string, guard: Guard | undefined, now: number): Case {
  return newCase(digest(["guard", tableUrn, nextIncidentOf(guard)]), tableUrn, plainTrigger("guard", now), isoOf(now));
}

/** What a run changes in a guard, apart from its incident. Pure. */
export function advance(guard: Guard, { check, now }: Pick<Present, "check" | "now">, everyMs: number): Guard {
  const { status, latestPeriod, cadence } = check;
  const healthy = status === "pass" && guard.lastRun?.status === "pass";
  const sighting = latestPeriod && { endsAt: latestPeriod.endsAt, now, cadence, healthy, everyMs };
  return {
    ...withRun(guard, check, now),
    epoch: guard.epoch + (guard.lastRun?.status === status ? 0 : 1),
    baseline: check.baseline ?? guard.baseline,
    arrivals: sighting ? afterSighting(guard.arrivals, sighting) : guard.arrivals,
    explained: status === "pass" ? null : guard.explained,
  };
}

/** A failure needs no new diagnosis while it is the same one, and the incident that accounts for it is open. */
async function isExplained({ ledger }: CaseServices, guard: Guard, signature: string): Promise<boolean> {
  if (guard.explained?.signature !== signature) return false;
  const culprits = [...(await loadGuards(ledger, guard.explained.culprits)).values()];
  return [guard, ...culprits.map(({ body }) => body)].some(openIncidentOf);
}

async function report(
  services: CaseServices,
  { body: before, revision }: Stored<Guard>,
  present: Present,
): Promise<void> {
  const { ledger, work, config } = services;
  const { tableUrn } = before;
  const { check, now } = present;
  const incident = openIncidentOf(before);
  const resolve = check.status === "pass" ? await prepareResolution(services, before) : undefined;
  // Lineage below an open incident can grow, and the index that lists it lags.
  const below = incident && !resolve ? await walkDownstream(tableUrn, services) : undefined;
  const unexplained = check.status === "fail" && !(await isExplained(services, before, signatureOf(check.finding)));
  const cases = unexplained ? [guardCase(tableUrn, before, now)] : [];
  await restoreCases(
    services,
    cases.map(({ id }) => id),
  );
  await inTurn(ledger, async (sql) => {
    const current = (await loadGuards(sql, [tableUrn])).get(tableUrn);
    if (current?.revision !== revision) return work.mark(sql, QUEUES.guards, [tableUrn]);
    const ran = advance(before, present, config.guards.every);
    await saveGuard(services, sql, (await resolve?.(sql, ran, "has recovered")) ?? ran, before);
    if (incident && below) await castDoubt(services, sql, tableUrn, incident, below.urns);
    await addCases(services, sql, cases);
  });
}

/** Runs guards, and reports each run. Only a pass resolves an incident, and only a diagnosis opens one. */
export async function runGuards(services: CaseServices, tables: string[]): Promise<void> {
  const stored = [...(await loadGuards(services.ledger, tables)).values()].filter(({ body }) => !body.removed);
  const presents = await checkNow(
    services,
    stored.map(({ body }) => body),
  );
  await pMap(stored, (one, n) => report(services, one, presents[n] as Present), { concurrency: 4 });
}

export async function makeGuardsDue({ ledger, work }: CaseServices): Promise<void> {
  const guards = await ledger.query<{ urn: string }>("select urn from guards where state <> 'removed'");
  await work.mark(
    ledger,
    QUEUES.guards,
    guards.map(({ urn }) => urn),
  );
}
