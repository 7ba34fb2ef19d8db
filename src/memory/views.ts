import { NotFoundError } from "../base/errors.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { HistoryEntry, Input, MemoryView, Output } from "./api.ts";
import { type Memory, memoryStatus, type Stored } from "./memory.ts";
import { binder, onAsset } from "./recall/search.ts";
import { matchingAll } from "./recall/word-queries.ts";
import { type Status, scoreOf } from "./rules/finding.ts";
import { describe, reasonOf } from "./rules/reasons.ts";
import { loadMemories } from "./store.ts";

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
    dependsOn,
    escalateTo,
    origin,
    document,
    recordedBy,
    recordedAt: new Date(memory.recordedAt).toISOString(),
    statusAt: new Date(memory.statusAt).toISOString(),
    supersedes,
    supersededBy: findings.find(({ kind }) => kind === "superseded")?.after ?? null,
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

export async function listMemories(
  sql: Sql,
  { q, status, asset, limit, offset, reveal }: Input<"list">,
): Promise<Output<"list">> {
  const { values, bind } = binder();
  const narrowing = [q?.trim() && matchingAll(q, bind), asset && onAsset(asset, bind)].filter(Boolean);
  const among =
    narrowing.length > 0 ? `urn in (select urn from memory_search where ${narrowing.join(" and ")})` : "true";
  const counting = sql.query<{ status: Status; count: number }>(
    `select status, count(*)::int from memories where ${among} group by status`,
    [...values],
  );
  const paging = sql.query<Stored>(
    `select body as memory from memories where urn in (
       select urn from memories where ${among} ${status ? `and status = ${bind(status)}` : ""}
       order by recorded_at desc, urn limit ${bind(limit)} offset ${bind(offset)}
     ) order by recorded_at desc, urn`,
    values,
  );
  const [groups, page] = await Promise.all([counting, paging]);
  const counts = {
    VALID: 0,
    SUSPECT: 0,
    EXPIRED: 0,
    ...Object.fromEntries(groups.map((group) => [group.status, group.count])),
  };
  const total = status ? counts[status] : counts.VALID + counts.SUSPECT + counts.EXPIRED;
  return { total, counts, memories: page.map(({ memory }) => viewOf(memory, reveal)) };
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
  };
}
