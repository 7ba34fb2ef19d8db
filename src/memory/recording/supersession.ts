import { InputError } from "../../base/errors.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { MemoryUpdate } from "../commit.ts";
import { type Memory, type Stored, successorOf, withdrawal } from "../model.ts";
import { worstFirst } from "../rules/finding.ts";
import { hasDoubtFrom } from "../store/doubts.ts";
import { loadMemories } from "../store/memories.ts";

// One memory replaces another for good: nothing takes that back, not even forgetting the replacement.

/** The memory that now stands in a memory's place: itself if it is not superseded, and none if that one was forgotten. */
export async function latestOf(sql: Sql, memory: Memory): Promise<Memory | undefined> {
  const passed = new Set<string>();
  for (let link: Memory | undefined = memory; link && !passed.has(link.urn); ) {
    const next = successorOf(link);
    if (next === null) return link;
    passed.add(link.urn);
    link = (await loadMemories(sql, [next]))[0]?.memory;
  }
  return undefined;
}

/** Refuses to supersede a memory that has a correction already, or the report that people are working an incident from. */
export async function requireSupersedable(sql: Sql, memory: Memory): Promise<void> {
  const latest = await latestOf(sql, memory);
  if (latest && latest.urn !== memory.urn)
    throw new InputError(
      `${memory.urn} is already superseded, and ${latest.urn} stands in its place: read that one, and supersede it if it is wrong`,
    );
  const isOpenReport =
    memory.origin === "report" &&
    memory.findings.every(({ kind }) => kind !== "withdrawn") &&
    (await hasDoubtFrom(sql, memory.dismissed));
  if (isOpenReport)
    throw new InputError(
      `${memory.urn} reports an incident that is still open, and is withdrawn when that ends: record your memory without supersedes`,
    );
}

/** The revision that marks a memory as superseded. It replaces a mark whose successor has been forgotten. */
export function superseding(stored: Stored, successor: string, by: string): MemoryUpdate {
  const { memory } = stored;
  const mark = withdrawal(memory, "superseded", successor, by, Date.now());
  const findings = worstFirst([mark, ...memory.findings.filter(({ kind }) => kind !== "superseded")]);
  return { stored, memory: { ...memory, findings }, action: "superseded", by };
}
