import { NotFoundError } from "../base/errors.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import type { Input, MemoryView, Output } from "./api.ts";
import { checkOutputOf } from "./checks/views.ts";
import { returnedAmong } from "./decisions/returned.ts";
import { revisionOf } from "./decisions/review.ts";
import { type Memory, memoryStatus, type Stored, successorOf } from "./model.ts";
import { scoreOf } from "./rules/finding.ts";
import { describe, reasonOf } from "./rules/reasons.ts";
import { loadHistory } from "./store/history.ts";
import { checkTimesOf, loadMemories } from "./store/memories.ts";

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

export async function explainMemory(services: Services, { urn, reveal }: Input<"explain">): Promise<Output<"explain">> {
  const sql = services.ledger;
  const [{ memory }, checked, history] = await Promise.all([
    requireMemory(sql, urn),
    checkTimesOf(sql, [urn]),
    loadHistory(sql, urn, HISTORY_SHOWN),
  ]);
  const returned = await returnedAmong(services, memory.findings);
  return {
    ...viewOf(memory, reveal),
    checkedAt: new Date(checked.get(urn) ?? memory.validatedAt).toISOString(),
    findings: memory.findings.map((finding) => ({
      ...finding,
      description: describe(finding),
      returned: returned.has(finding),
    })),
    notes: memory.notes,
    watching: Object.entries(memory.baseline).map(([entity, { fingerprint }]) => ({ urn: entity, fingerprint })),
    history,
    ...(await checkOutputOf(sql, memory, reveal)),
  };
}
