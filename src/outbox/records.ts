import { groupBy } from "es-toolkit";
import type { ZodType } from "zod";
import { DAY_MS } from "../base/dates.ts";
import type { Logger } from "../base/log.ts";
import type { Entity } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import type { Intent } from "../datahub/intent.ts";
import { parseResources, RESOURCE_ASPECTS, type Resource, resourceKindOf, revisionOf } from "../datahub/resources.ts";
import type { Sql } from "../ledger/ledger.ts";
import {
  allRecordUrns,
  countLost,
  lostSince,
  markLost,
  newerRecordUrns,
  type RecordRevision,
  saveSeenRevisions,
  writtenRecords,
} from "./store.ts";

// A record is the copy that Vigil keeps in DataHub of a memory, a guard, an investigation or a model's metrics. This
// file decides whether the ledger or DataHub has the newer state of each.
//
// For each record, the ledger lists the revision that it last saw in DataHub, followed by those that it has staged
// since. If DataHub's revision is later than the first and is not in the list, another ledger wrote it, so DataHub wins.
// Comparing only the latest revisions would be wrong: a restored backup can stage a later revision of an older state.

/** The kinds of record that have revisions. Snapshots need none, because they never change. */
const REVISED_KINDS = new Set(["memory", "guard", "case", "metrics"]);
const PAGE = 500;

/** How long a lost entry waits for the catalog to be ingested again. After that, what is missing counts as deleted. */
export const REINGESTION_MS = 7 * DAY_MS;

/** What the code that owns a kind of record registers for it. */
export interface RecordKind<Body = never> {
  shape: ZodType;
  /** Must replace the ledger's state with the records that `newerAmong` still returns, and call `accept` for them. */
  restore(records: Resource<Body>[]): Promise<void>;
  /**
   * Called with the keys of the entries whose records DataHub has lost. If a kind has this hook, those entries are not
   * written again until its code calls `Outbox.recreate`, which it does once the entities that they refer to are back.
   */
  onLost?(keys: string[]): Promise<void>;
}

/** The intent that writes an entry's record, if it has one. It always comes first. */
export function recordIn([first]: Intent[]): Intent | undefined {
  return first && REVISED_KINDS.has(resourceKindOf(first.urn) ?? "") ? first : undefined;
}

export class Records {
  readonly #ledger: Sql;
  readonly #datahub: DataHub;
  readonly #log: Logger;
  readonly #kinds = new Map<string, RecordKind>();

  constructor(services: { ledger: Sql; datahub: DataHub; log: Logger }) {
    this.#ledger = services.ledger;
    this.#datahub = services.datahub;
    this.#log = services.log;
  }

  register<Body>(name: string, kind: RecordKind<Body>): void {
    this.#kinds.set(name, kind);
  }

  kindOf(urn: string): RecordKind | undefined {
    return this.#kinds.get(resourceKindOf(urn) ?? "");
  }

  /** Returns the records, as read from DataHub, that are newer than the ledger's state. */
  async newerAmong<Each extends RecordRevision>(sql: Sql, records: Each[]): Promise<Each[]> {
    const revised = records.filter(({ revision }) => revision > 0);
    if (revised.length === 0) return [];
    const newer = await newerRecordUrns(sql, revised);
    return revised.filter(({ urn }) => newer.has(urn));
  }

  /** Notes that the ledger's state now comes from these records. `keyOf` gives the key of a record's outbox entry. */
  async accept<Each extends Resource>(sql: Sql, records: Each[], keyOf: (record: Each) => string): Promise<void> {
    const seen = records.map((record) => ({ urn: record.urn, key: keyOf(record), revision: record.revision }));
    await saveSeenRevisions(sql, seen);
  }

  /** Restores into the ledger the records among these entities that are newer than its state, and returns their URNs. */
  async takeNewer(entities: Entity[]): Promise<Set<string>> {
    const seen = entities.map((entity) => ({ urn: entity.urn, revision: revisionOf(entity), entity }));
    const newer = (await this.newerAmong(this.#ledger, seen)).map(({ entity }) => entity);
    const taken = new Set<string>();
    for (const [name, some] of Object.entries(groupBy(newer, ({ urn }) => resourceKindOf(urn) ?? ""))) {
      const kind = this.#kinds.get(name);
      const records = kind ? parseResources<never>(name, some, { shape: kind.shape, log: this.#log }) : [];
      if (records.length === 0) continue;
      await kind?.restore(records);
      for (const { urn } of records) taken.add(urn);
      this.#log.warn({ kind: name, records: records.length }, "DataHub had newer records, which replaced the ledger's");
    }
    return taken;
  }

  /** Compares every record that the ledger knows with DataHub's. It reads by URN, so a lagging index hides nothing. */
  async catchUp(signal: AbortSignal): Promise<void> {
    for await (const urns of allRecordUrns(this.#ledger, PAGE)) {
      signal.throwIfAborted();
      await this.takeNewer([...(await this.#datahub.read(urns, RESOURCE_ASPECTS)).values()]);
    }
  }

  /** Says which of these entries have a record that DataHub has lost, or has in a newer revision. It writes nothing. */
  async compare(keys: string[], signal?: AbortSignal): Promise<Map<string, "lost" | "newer">> {
    const rows = await writtenRecords(this.#ledger, keys);
    const entities = await this.#datahub.read(rows.keys(), RESOURCE_ASPECTS, signal);
    const seen = [...entities.values()].map((entity) => ({ urn: entity.urn, revision: revisionOf(entity) }));
    const newer = new Set((await this.newerAmong(this.#ledger, seen)).map(({ urn }) => urn));
    const differing = [...rows].filter(([urn]) => !entities.has(urn) || newer.has(urn));
    return new Map(differing.map(([urn, key]) => [key, newer.has(urn) ? "newer" : "lost"]));
  }

  /**
   * Call this before deciding anything about these entries. It restores the records that are newer in DataHub and returns
   * their keys, and it marks the missing records as lost. People cannot see records, so they do not delete them: a
   * missing one means that DataHub itself was wiped or restored from a backup.
   */
  async verify(keys: string[]): Promise<Set<string>> {
    const rows = await writtenRecords(this.#ledger, keys);
    const entities = await this.#datahub.read(rows.keys(), RESOURCE_ASPECTS);
    await markLost(
      this.#ledger,
      [...rows].flatMap(([urn, key]) => (entities.has(urn) ? [] : key)),
    );
    const taken = await this.takeNewer([...entities.values()]);
    return new Set([...taken].flatMap((urn) => rows.get(urn) ?? []));
  }

  /** For each of these entries whose record is lost, gives the time at which that was noticed. */
  lostSince(keys: string[]): Promise<Map<string, number>> {
    return lostSince(this.#ledger, keys);
  }

  /** A warning for `vigil status`, if lost entries are waiting to be published again. */
  async describeLost(): Promise<string | undefined> {
    const { memories, guards } = await countLost(this.#ledger);
    if (memories + guards === 0) return undefined;
    return `DataHub has lost what Vigil wrote, and it is published again as the catalog is ingested (memories waiting: ${memories}, guards waiting: ${guards})`;
  }
}
