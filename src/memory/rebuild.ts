import { z } from "zod";
import { digest } from "../base/digest.ts";
import { RESOURCE_ASPECTS, type Resource, readResources, resourceUrn } from "../datahub/resources.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import { CHECK_RECORD } from "./checks/model.ts";
import { commit } from "./commit.ts";
import { type Memory, QUEUES } from "./memory.ts";
import { deleteMemories } from "./recall/search-index.ts";
import { findingSchema } from "./rules/finding.ts";
import type { Snapshot } from "./rules/snapshot.ts";
import { forgottenAmong, lockMemories, markForgotten } from "./store.ts";
import { forgettingEntry, type Tombstone } from "./write-back.ts";

// Takes memories and tombstones back from their records in DataHub.

export type MemoryRecord = Memory | Tombstone;

const text = z.string().refine((value) => !value.includes("\0"));
const texts = z.array(z.string());
const time = z.number().min(0).max(1e14);

export const MEMORY_RECORD: z.ZodType = z.discriminatedUnion("forgotten", [
  z.object({ urn: text, forgotten: z.literal(true) }),
  z.object({
    urn: text,
    forgotten: z.undefined().optional(),
    title: z.string(),
    text: z.string(),
    dependsOn: z.array(text),
    origin: z.enum(["recorded", "adopted", "report"]),
    document: z.enum(["published", "unpublished", "deleted"]),
    recordedBy: z.string(),
    baseline: z.record(text, z.object({ fingerprint: text })),
    alsoWatched: z.array(text),
    findings: z.array(findingSchema),
    ...{ notes: texts, dismissed: texts, escalateTo: texts, transitions: z.int() },
    ...{ recordedAt: time, statusAt: time, validatedAt: time },
    ...CHECK_RECORD,
  }),
]);

const isTombstone = (record: Resource<MemoryRecord>): record is Resource<Tombstone> => "forgotten" in record.body;
const isMemory = (record: Resource<MemoryRecord>): record is Resource<Memory> => !isTombstone(record);
const keyOf = ({ body }: Resource<MemoryRecord>): string => body.urn;

/** A snapshot is named by its digest, so one that does not match it is damaged. Its entity then takes a new baseline. */
async function readSnapshots({ datahub, log }: Services, memories: Memory[]): Promise<Map<string, Snapshot>> {
  const fingerprints = memories.flatMap(({ baseline }) => Object.values(baseline).map((entry) => entry.fingerprint));
  const snapshots = new Map<string, Snapshot>();
  for (const { urn, id, body } of (
    await readResources<Snapshot>(datahub, "snapshot", fingerprints, { log })
  ).values()) {
    if (digest(body) === id) snapshots.set(id, body);
    else log.error({ urn, cause: "it does not match its fingerprint" }, "skipped a malformed record in DataHub");
  }
  return snapshots;
}

/** Someone has forgotten these memories since DataHub's records were written, however new those records are. */
async function forgetAgain({ outbox, config }: Services, sql: Sql, records: Resource<Memory>[]): Promise<void> {
  if (records.length === 0) return;
  await outbox.discard(sql, records.map(keyOf));
  await outbox.records.accept(sql, records, keyOf);
  await outbox.stage(
    sql,
    records.map(({ body }) => forgettingEntry(body, config.datahub.actor, Date.now())),
  );
}

/** An incident's doubts come back with its guard. A memory that came back first would be judged valid meanwhile. */
async function restoreCulprits({ datahub, outbox }: Services, records: Resource<Memory>[]): Promise<void> {
  // A guard brings its own reports back, so following theirs could go round for ever.
  const findings = records.flatMap(({ body }) => (body.origin === "report" ? [] : body.findings));
  const guards = findings.flatMap(({ kind, urn }) => (kind === "incident" ? resourceUrn("guard", digest(urn)) : []));
  await outbox.records.takeNewer([...(await datahub.read(guards, RESOURCE_ASPECTS)).values()]);
}

/** Takes in those of some records that the ledger lacks or has older. */
export async function restoreMemories(services: Services, records: Resource<MemoryRecord>[]): Promise<void> {
  const { ledger, outbox, work, log } = services;
  const urns = records.map(keyOf);
  await restoreCulprits(services, records.filter(isMemory));
  const snapshots = await readSnapshots(
    services,
    records.filter(isMemory).map(({ body }) => body),
  );
  const saved = await ledger.transaction(async (sql) => {
    const known = new Map((await lockMemories(sql, urns)).map((stored) => [stored.memory.urn, stored]));
    const forgotten = await forgottenAmong(sql, urns);
    const newer = new Set(await outbox.records.newerAmong(sql, records));
    const wanted = records.filter((one) => newer.has(one) || !(known.has(keyOf(one)) || forgotten.has(keyOf(one))));

    // Only an adopted document can be a memory again after it was forgotten, and only once that has been published.
    const pending = await outbox.states(urns, sql);
    const staysForgotten = ({ body }: Resource<Memory>): boolean =>
      forgotten.has(body.urn) && (body.origin !== "adopted" || pending.has(body.urn));
    await forgetAgain(services, sql, wanted.filter(isMemory).filter(staysForgotten));

    const tombstones = wanted.filter(isTombstone);
    await deleteMemories(sql, tombstones.map(keyOf));
    await markForgotten(sql, tombstones.map(keyOf));
    await outbox.discard(sql, tombstones.map(keyOf));

    const memories = wanted.filter(isMemory).filter((record) => !staysForgotten(record));
    const revisions = memories.map(({ body }) => ({
      stored: known.get(body.urn),
      memory: body,
      action: "rebuilt" as const,
    }));
    const committed = await commit(services, sql, revisions, { snapshotOf: (_, id) => snapshots.get(id) });
    await outbox.records.accept(sql, [...tombstones, ...memories.filter((one) => committed.has(keyOf(one)))], keyOf);
    for (const queue of [QUEUES.recheck, QUEUES.documents]) await work.mark(sql, queue, committed.keys());
    return committed.size;
  });
  if (saved > 0) log.info({ memories: saved }, "rebuilt memories from DataHub");
}

export async function readMemoryRecords({ datahub, log }: Services, urns: string[]): Promise<Resource<MemoryRecord>[]> {
  const parsing = { shape: MEMORY_RECORD, log };
  return [...(await readResources<MemoryRecord>(datahub, "memory", urns.map(digest), parsing)).values()];
}

/** Takes documents back into the ledger from their records in DataHub. Returns those that are memories again. */
export async function rebuild(services: Services, urns: string[]): Promise<Set<string>> {
  const records = await readMemoryRecords(services, urns);
  if (records.length === 0) return new Set();
  await restoreMemories(services, records);
  const forgotten = await forgottenAmong(services.ledger, urns);
  return new Set(
    records
      .filter(isMemory)
      .map(keyOf)
      .filter((urn) => !forgotten.has(urn)),
  );
}
