import { isEqual } from "es-toolkit";
import { digest } from "../base/digest.ts";
import { entityOf, nameOf } from "../datahub/urn.ts";
import { currentOrigin } from "../jobs/origin.ts";
import { TICK } from "../jobs/runner.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Notice } from "../notify/notices.ts";
import type { Services } from "../services.ts";
import type { Action, HistoryEntry } from "./api.ts";
import { auditsOf, catalogChangeOf, type Transition } from "./audits.ts";
import { trackChecks } from "./checks/track.ts";
import { claimOf, isServable, type Memory, memoryStatus, QUEUES, type Stored, watchedBy } from "./model.ts";
import { index, unindex, updateWithheld } from "./recall/search-index.ts";
import { identityOf } from "./rules/finding.ts";
import { describe, reasonOf } from "./rules/reasons.ts";
import type { Snapshot } from "./rules/snapshot.ts";
import { unmarkForgotten } from "./store/forgotten.ts";
import { appendHistory } from "./store/history.ts";
import { advanceRevisions, insertMemories, updateMemories } from "./store/memories.ts";
import { insertSnapshots } from "./store/snapshots.ts";
import { type Stamps, saveWatchStamps } from "./store/stamps.ts";
import { replaceWatches } from "./store/watches.ts";
import { differsMaterially, stamped } from "./validation/assess.ts";
import { memoryEntry, snapshotEntry } from "./write-back.ts";

/** How long after a memory gains a table to ask the graph index for its jobs again, since that index lags. */
const INDEX_LAG_MS = 5000;

export interface MemoryUpdate {
  /** Absent for a memory that is new to the ledger. */
  stored?: Stored;
  memory: Memory;
  action: Action;
  /** The person who asked for it, if one did. */
  by?: string;
}

export interface CommitOptions {
  /** Finds a snapshot that a baseline has just taken. */
  snapshotOf?(urn: string, fingerprint: string): Snapshot | undefined;
  /** The stamps of the entities that the verdicts follow from. Without them, the next event or sweep judges again. */
  stamps?: Stamps;
  /** Holds the outbox's job back, for a caller that is about to publish by itself. */
  publishDelayMs?: number;
}

type SavedUpdate = MemoryUpdate & { before: Memory | undefined };

const HOW: Partial<Record<Action, (by: string) => string>> = {
  confirmed: (by) => `${by} confirmed that it still holds.`,
  restored: (by) => `${by} restored it.`,
  rederived: (by) => `${by} derived it again from the catalog as it is now.`,
  amended: (by) => `${by} changed its expiry date or its check.`,
  edited: () => "Its text was edited, which makes it a new claim.",
};

/** A record from DataHub has had its audits and notices already. */
function changedStatus({ before, memory, action }: SavedUpdate): boolean {
  return action !== "rebuilt" && before !== undefined && before.transitions !== memory.transitions;
}

function transitionsOf(change: SavedUpdate, actor: string): Transition[] {
  const { before, memory, action, by = actor } = change;
  if (!before || !changedStatus(change) || memory.document === "deleted") return [];
  return [{ before, after: memory, how: HOW[action]?.(nameOf(by)) ?? null }];
}

function historyOf({ memory, before, action, by }: SavedUpdate, auditUrn: string | null = null): HistoryEntry {
  return {
    at: new Date(memory.validatedAt).toISOString(),
    action,
    by: by ?? null,
    from: before ? memoryStatus(before) : null,
    status: memoryStatus(memory),
    reason: reasonOf(memory),
    findings: memory.findings,
    escalateTo: memory.escalateTo,
    auditUrn,
  };
}

function noticesOf(change: SavedUpdate): Notice[] {
  const { before, memory, action } = change;
  if (!before || !changedStatus(change) || memory.origin === "report" || memory.document === "deleted") return [];
  const standing = new Set(memory.findings.map(identityOf));
  const lifted =
    before.findings[0] && !standing.has(identityOf(before.findings[0])) && memoryStatus(memory) !== "EXPIRED";
  const [finding] = (lifted ? before : memory).findings;
  // An incident announces itself, and nobody needs telling what they have just done to one memory.
  if (!finding || finding.kind === "incident" || !["validated", "restored", "rederived"].includes(action)) return [];
  const cause = digest([...catalogChangeOf(finding), Boolean(lifted)]);
  const event = lifted ? "memory.recovered" : finding.status === "EXPIRED" ? "memory.expired" : "memory.suspect";
  return [
    {
      cause,
      event,
      subject: memory.urn,
      entity: entityOf(finding.urn),
      owners: memory.escalateTo,
      reason: describe({ ...finding, relation: "self" }),
    },
  ];
}

function newSnapshots(changes: SavedUpdate[], { snapshotOf }: CommitOptions): Map<string, Snapshot> {
  const snapshots = new Map<string, Snapshot>();
  for (const { before, memory } of changes) {
    for (const [urn, { fingerprint }] of Object.entries(memory.baseline)) {
      const snapshot = before?.baseline[urn]?.fingerprint === fingerprint ? undefined : snapshotOf?.(urn, fingerprint);
      if (snapshot) snapshots.set(fingerprint, snapshot);
    }
  }
  return snapshots;
}

async function followThrough(
  services: Services,
  sql: Sql,
  changes: SavedUpdate[],
  options: CommitOptions,
): Promise<void> {
  const { outbox, work, notices, config, log } = services;
  const where = (holds: (before: Memory | undefined, memory: Memory) => unknown): Memory[] =>
    changes.filter(({ before, memory }) => holds(before, memory)).map(({ memory }) => memory);
  const urns = (memories: Memory[]): string[] => memories.map(({ urn }) => urn);

  const rewatched = where(
    (before, memory) =>
      !before || !isEqual([before.dependsOn, watchedBy(before)], [memory.dependsOn, watchedBy(memory)]),
  );
  await replaceWatches(sql, rewatched);
  await trackChecks(services, sql, changes);
  const readopted = changes.flatMap(({ action, memory }) =>
    action === "adopted" || action === "rebuilt" ? memory.urn : [],
  );
  await unmarkForgotten(sql, readopted);
  const { actor } = config.datahub;
  const audits = auditsOf(
    changes.flatMap((change) => transitionsOf(change, actor)),
    actor,
  );
  const auditUrns = new Map(audits.flatMap(({ entry, memories }) => memories.map((urn) => [urn, entry.key])));
  await appendHistory(
    sql,
    changes.map((change) => [change.memory.urn, historyOf(change, auditUrns.get(change.memory.urn))]),
  );
  const snapshots = newSnapshots(changes, options);
  const fresh = await insertSnapshots(sql, snapshots);
  await outbox.stage(
    sql,
    fresh.map((fingerprint) => snapshotEntry(fingerprint, snapshots.get(fingerprint) as Snapshot)),
  );
  const documents = changes.map(({ memory, action }) => ({
    ...memoryEntry(memory),
    published: action === "rebuilt" || action === "adopted",
  }));
  await outbox.stage(sql, [...documents, ...audits.map(({ entry }) => entry)], options.publishDelayMs);
  await notices.stage(sql, changes.flatMap(noticesOf));
  const origin = currentOrigin.getStore();
  sql.afterCommit(() => {
    for (const { memory, action } of changes.filter(changedStatus)) {
      log.info(
        { origin, urn: memory.urn, action, status: memoryStatus(memory), reason: reasonOf(memory) },
        "a memory changed status",
      );
    }
  });
  // A change that landed before these watches existed raised no work, so look once more now that they do.
  await work.mark(sql, QUEUES.recheck, urns(rewatched));
  await work.mark(sql, QUEUES.retrace, urns(rewatched), { delayMs: INDEX_LAG_MS });

  await updateWithheld(
    sql,
    where((before, memory) => before && isServable(before) !== isServable(memory)),
  );
  // Last, because every recording updates the counts of common words, and holds their rows until it commits.
  await unindex(sql, urns(where((before, memory) => before && claimOf(before) !== claimOf(memory))));
  const reworded = where((before, memory) => !before || claimOf(before) !== claimOf(memory));
  await index(sql, reworded);
  if (reworded.length > 0 && config.embeddings.provider !== "off") await work.mark(sql, QUEUES.index, [TICK]);
}

/**
 * Saves verdicts and everything that follows from them, in the caller's transaction. Returns the memories as saved,
 * leaving out any that someone else has saved since it was read.
 */
export async function commit(
  services: Services,
  sql: Sql,
  revisions: MemoryUpdate[],
  options: CommitOptions = {},
): Promise<Map<string, Memory>> {
  const now = Date.now();
  const advanced = await advanceRevisions(
    sql,
    new Map(revisions.flatMap(({ stored }) => (stored ? [[stored.memory.urn, stored.revision]] : []))),
  );
  const taken = new Set([
    ...advanced,
    ...(await insertMemories(
      sql,
      revisions.flatMap(({ stored, memory }) => (stored ? [] : memory)),
    )),
  ]);
  const saved = new Map<string, Memory>();
  const changes: SavedUpdate[] = [];
  const updates: Memory[] = [];
  for (const revision of revisions.filter(({ memory }) => taken.has(memory.urn))) {
    const before = revision.stored?.memory;
    const material = !before || differsMaterially(before, revision.memory);
    const isVerdict = before && material && revision.action !== "rebuilt";
    const memory = isVerdict ? stamped(before, revision.memory, now) : revision.memory;
    saved.set(memory.urn, memory);
    if (material) changes.push({ ...revision, before, memory });
    if (before && (material || !isEqual(before.baseline, memory.baseline))) updates.push(memory);
  }
  await updateMemories(sql, updates);
  if (changes.length > 0) await followThrough(services, sql, changes, options);
  await saveWatchStamps(sql, advanced, options.stamps ?? new Map());
  return saved;
}
