import { difference, pick } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import { isServable, type Memory, memoryStatus } from "../model.ts";
import { dated } from "../rules/reasons.ts";
import type { CheckOutput } from "./api.ts";
import { causesOf } from "./model.ts";
import { loadStates } from "./store.ts";

const iso = (time: number | null | undefined): string | null =>
  typeof time === "number" ? new Date(time).toISOString() : null;

/** A memory's date and check, and how the check last ran. The check is withheld whenever the text is. */
export async function checkOutputOf(sql: Sql, memory: Memory, reveal = false): Promise<CheckOutput> {
  const { urn, check } = memory;
  const expiresAt = iso(memory.expiresAt);
  if (!check) return { expiresAt, check: null };
  const { streak, ranAt, why = null, dueAt } = (await loadStates(sql, [urn])).get(urn) ?? {};
  const at = iso(ranAt);
  return {
    expiresAt,
    check: {
      definition: reveal || isServable(memory) ? pick(check, ["sql", "expect", "tolerance", "tolerancePercent"]) : null,
      tables: check.tables,
      failingSince: iso(check.failingSince),
      lastRun: streak && at ? { outcome: streak.outcome, at, why } : null,
      nextRunAt: iso(dueAt),
    },
  };
}

/**
 * A sentence to follow the warning, for each doubted memory whose check has passed since the doubt arose. It goes by
 * the causes that stood when the run began, because a change can carry any time stamp.
 */
export async function passNotes(sql: Sql, memories: Memory[]): Promise<Map<string, string>> {
  const doubted = memories.filter((memory) => memory.check && memoryStatus(memory) === "SUSPECT");
  const states = await loadStates(
    sql,
    doubted.map(({ urn }) => urn),
  );
  const notes = new Map<string, string>();
  for (const memory of doubted) {
    const { streak, ranAt, causes = [] } = states.get(memory.urn) ?? {};
    if (streak?.outcome === "pass" && ranAt && difference(causesOf(memory), causes).length === 0)
      notes.set(memory.urn, `Its check query has passed since, on ${dated(ranAt)}.`);
  }
  return notes;
}
