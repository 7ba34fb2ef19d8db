import { difference } from "es-toolkit";
import { DAY_MS } from "../../base/dates.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import { type Memory, memoryStatus } from "../model.ts";
import { CHECK_QUEUES, type CheckedMemory, causesOf, checkIdOf } from "./model.ts";
import { deleteStates, requestRuns, upsertStates } from "./store.ts";

// Keeps the work that dates and checks call for in step with the memories that are saved.

/** A timer cannot wait for 25 days, so a date that is further off is approached in steps. */
const LONGEST_WAIT_MS = 14 * DAY_MS;

/** Has each memory looked at when its date comes. */
export async function awaitDates({ work }: Services, sql: Sql, memories: Memory[]): Promise<void> {
  const now = Date.now();
  const byDelay = new Map<number, string[]>();
  for (const { urn, expiresAt, findings } of memories) {
    if (expiresAt === undefined || findings.some(({ kind }) => kind === "date-passed")) continue;
    const delay = Math.min(expiresAt - now, LONGEST_WAIT_MS);
    byDelay.set(delay, [...(byDelay.get(delay) ?? []), urn]);
  }
  for (const [delay, urns] of byDelay) await work.runLater(sql, CHECK_QUEUES.expire, urns, delay);
}

/** Runs in the transaction that saves the memories. It sends no statement for those with neither a date nor a check. */
export async function trackChecks(
  services: Services,
  sql: Sql,
  changes: { before: Memory | undefined; memory: Memory }[],
): Promise<void> {
  const { retry_after } = services.config.memories.checks;
  const where = (holds: (before: Memory | undefined, memory: Memory) => unknown): Memory[] =>
    changes.filter(({ before, memory }) => holds(before, memory)).map(({ memory }) => memory);
  const urns = (memories: Memory[]): string[] => memories.map(({ urn }) => urn);

  const replaced = where(
    (before, { check }) => before?.check && checkIdOf(before.check) !== (check && checkIdOf(check)),
  );
  await deleteStates(sql, urns(replaced));
  // Whoever gives a check has just run it, and saves that run next. The delay keeps a job from running it too.
  await upsertStates(sql, where((_, { check }) => check) as CheckedMemory[], Date.now() + retry_after);
  const doubted = where(
    (before, memory) =>
      before &&
      memory.check &&
      memoryStatus(memory) === "SUSPECT" &&
      difference(causesOf(memory), causesOf(before)).length > 0,
  );
  await requestRuns(sql, urns(doubted), retry_after);
  await awaitDates(
    services,
    sql,
    where((before, memory) => before?.expiresAt !== memory.expiresAt),
  );
}
