import { NotFoundError } from "../base/errors.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { HistoryEntry, Input, MemoryView, Output } from "./api.ts";
import { checkOutputOf } from "./checks/views.ts";
import { type Memory, memoryStatus, type Stored, successorOf } from "./memory.ts";
import { scoreOf } from "./rules/finding.ts";
import { describe, reasonOf } from "./rules/reasons.ts";
import { loadMemories } from "./store.ts";
import { revisionOf } from "./vouching.ts";

const HISTORY_SHOWN = 200;

export function viewOf(memory: Memory, reveal = false): MemoryView {
  const { urn, dependsOn, escalateTo, origin, document, recordedBy, supersedes, findings } = memory;
  const status = memoryStatus(memory);
  const shown = reveal || (status !== "EXPIRED" && document === "published");
  return {
    urn,
    title: shown ? memory.title : null,
    text: shown ? memory.text : null,
    status,
    score: scoreOf(findings),
    reason: reasonOf(memory),
    revision: revisionOf(memory),
    dependsOn,
    escalateTo,
    origin,
    document,
    recordedBy,
    recordedAt: new Date(memory.recordedAt).toISOString(),
    statusAt: new Date(memory.statusAt).toISOString(),
    supersedes,
    supersededBy: successorOf(memory),
  };
}

export function summaryOf(memory: Memory): Output<"confirm"> {
  return { urn: memory.urn, status: memoryStatus(memory), reason: reasonOf(memory), dependsOn: memory.dependsOn };
}

export async function requireMemory(sql: Sql, urn: string): Promise<Stored> {
  const [stored] = await loadMemories(sql, [urn]);
  if (!stored) throw new NotFoundError(`${urn} is not one of Vigil's memories`);
  return stored;
}

export async function explainMemory(sql: Sql, { urn, reveal }: Input<"explain">): Promise<Output<"explain">> {
  const [{ memory }, [checked], history] = await Promise.all([
    requireMemory(sql, urn),
    sql.query<{ at: Date }>("select checked_at as at from memories where urn = $1", [urn]),
    sql.query<{ body: HistoryEntry }>("select body from memory_history where memory = $1 order by id desc limit $2", [
      urn,
      HISTORY_SHOWN,
    ]),
  ]);
  return {
    ...viewOf(memory, reveal),
    checkedAt: (checked?.at ?? new Date(memory.validatedAt)).toISOString(),
    findings: memory.findings.map((finding) => ({ ...finding, description: describe(finding) })),
    notes: memory.notes,
    watching: Object.entries(memory.baseline).map(([entity, { fingerprint }]) => ({ urn: entity, fingerprint })),
    history: history.map(({ body }) => body),
    ...(await checkOutputOf(sql, memory, reveal)),
  };
}
