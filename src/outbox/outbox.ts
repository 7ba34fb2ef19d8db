import { differenceBy, groupBy, uniqBy } from "es-toolkit";
import pTimeout from "p-timeout";
import { UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Entity } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import { converge, type Entities, type PendingWrites, pendingWrites, readGoals } from "../datahub/converge.ts";
import { ensureDefinitions } from "../datahub/definitions.ts";
import type { Intent } from "../datahub/intent.ts";
import { resourceKindOf, withRevision } from "../datahub/resources.ts";
import { VOCABULARY } from "../datahub/vocabulary.ts";
import type { DueWork } from "../jobs/due-work.ts";
import { currentOrigin } from "../jobs/origin.ts";
import type { Sql } from "../ledger/ledger.ts";
import { noticesToWriteFirst } from "./notices-first.ts";
import { Records, recordIn } from "./records.ts";
import {
  deleteEntries,
  deleteUnlessKept,
  type EntryVersion,
  entryKeysWithout,
  loadEntries,
  loadPublishedFlags,
  loadVersions,
  markLost,
  markPublished,
  markUnpublished,
  type StoredEntry,
  saveEntries,
} from "./store.ts";

export const PUBLISH = "publish-outbox";

const REPAIR_PAGE = 200;
const PUBLISH_NOW_TIMEOUT_MS = 5000;

export interface OutboxEntry {
  /** Usually the URN to write to. A later entry with the same key replaces this one. No two keys may write one aspect. */
  key: string;
  /** These are written to DataHub in one transaction. */
  intents: Intent[];
  /** Whether the entry stays after it is published, so that `repair` can restore it. Current state stays; history does not. */
  kept: boolean;
  /** Set this if the entities are known to have been created already. */
  published?: boolean;
}

export interface PublishOptions {
  /** The caller has just found that none of the entries' entities exists, which saves a read. */
  absent?: boolean;
  /** Many expiries may be written in two steps, of which the second goes to the back of the queue. */
  noticesFirst?: boolean;
}

/** What DataHub should show. Entries commit with the verdict that caused them, and a job then publishes them. */
export class Outbox {
  readonly records: Records;
  /** While this is set, nothing is published and entries wait, as they do in an outage. It gives the reason. */
  suspension: string | undefined;
  /** Runs once entries are loaded and before they are published. It may set `suspension`. */
  beforePublishing: (() => Promise<void>) | undefined;
  readonly #ledger: Sql;
  readonly #work: DueWork;
  readonly #datahub: DataHub;
  readonly #log: Logger;
  readonly #dryRun: boolean;

  constructor(services: { ledger: Sql; work: DueWork; datahub: DataHub; log: Logger; dryRun: boolean }) {
    this.records = new Records(services);
    this.#ledger = services.ledger;
    this.#work = services.work;
    this.#datahub = services.datahub;
    this.#log = services.log;
    this.#dryRun = services.dryRun;
  }

  /**
   * Saves entries, and queues those that changed for publishing. A caller that is about to call `publish` itself gives a
   * delay, so that the job does not race it.
   */
  async stage(sql: Sql, entries: OutboxEntry[], delayMs = 0): Promise<void> {
    if (entries.length === 0) return;
    const latest = uniqBy(entries.toReversed(), (entry) => entry.key).map(({ published = false, ...entry }) => ({
      ...entry,
      published,
      recordUrn: recordIn(entry.intents)?.urn ?? null,
    }));
    await this.#work.mark(sql, PUBLISH, await saveEntries(sql, latest), { delayMs });
  }

  /** Drops entries, so that they are never written or repaired again. */
  async discard(sql: Sql, keys: string[]): Promise<void> {
    await deleteEntries(sql, keys);
  }

  /** Queues entries that DataHub has lost, so that their entities are created again. */
  async recreate(sql: Sql, keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    await markUnpublished(sql, keys);
    await this.#work.mark(sql, PUBLISH, keys);
  }

  /** The entries that exist among some keys, as they are to be written. */
  async load(keys: string[]): Promise<StoredEntry[]> {
    const entries = await loadEntries(this.#ledger, keys);
    return entries.map((entry) => {
      const record = recordIn(entry.intents);
      if (!record) return entry;
      return { ...entry, intents: entry.intents.with(0, withRevision(record, Number(entry.recordRevision))) };
    });
  }

  /** Identifies the present state of the entries that exist among some keys, without loading them. */
  versions(keys: string[]): Promise<EntryVersion[]> {
    return loadVersions(this.#ledger, keys);
  }

  /** Returns the entries that have not been staged again since they were loaded. */
  async #unchanged(entries: StoredEntry[]): Promise<StoredEntry[]> {
    const keys = entries.map(({ key }) => key);
    const rows = await this.versions(keys);
    const latest = new Map(rows.map((row) => [row.key, row]));
    return entries.filter(
      ({ key, revision, recordRevision }) =>
        latest.get(key)?.revision === revision && latest.get(key)?.recordRevision === recordRevision,
    );
  }

  /** Finds the entries whose records DataHub has lost and whose kind has an `onLost` hook. Calls it, and returns them. */
  async #reportLost(entries: StoredEntry[], entities: Entities): Promise<StoredEntry[]> {
    const urnOf = ({ intents }: StoredEntry): string => recordIn(intents)?.urn ?? "";
    const lost = entries.filter(
      (entry) =>
        entry.kept && entry.recordWritten && !entities.has(urnOf(entry)) && this.records.kindOf(urnOf(entry))?.onLost,
    );
    for (const some of Object.values(groupBy(lost, (entry) => resourceKindOf(urnOf(entry)) ?? ""))) {
      const keys = some.map(({ key }) => key);
      await markLost(this.#ledger, keys);
      await this.records.kindOf(urnOf(some[0] as StoredEntry))?.onLost?.(keys);
    }
    return lost;
  }

  #logWrite({ key }: StoredEntry, { proposals, deletions }: PendingWrites, message: string): void {
    const aspects = proposals.map(({ aspect }) => aspect);
    const deleted = deletions.length > 0 ? deletions : undefined;
    this.#log.info({ origin: currentOrigin.getStore(), urn: key, aspects, deleted }, message);
  }

  /** A dry run logs the writes instead of making them, and deletes the entries that a real run would delete. */
  async #publishDryRun(entries: StoredEntry[]): Promise<void> {
    for (const [entry, pending] of pendingWrites(entries, await readGoals(this.#datahub, entries)))
      this.#logWrite(entry, pending, "would write to DataHub");
    await deleteUnlessKept(this.#ledger, entries);
  }

  /**
   * Brings DataHub to the entries' latest state. It reads GMS, confirms that each entry is still the latest and that GMS
   * has no newer record, then writes on condition that GMS has not changed since the read. This order stops a replica
   * that was paused from writing an old state over a newer one.
   */
  async publish(keys: string[], { absent, noticesFirst }: PublishOptions = {}): Promise<void> {
    const entries = await this.load(keys);
    if (entries.length > 0) await this.beforePublishing?.();
    if (this.suspension) throw new UnavailableError(this.suspension);
    if (entries.length === 0) return;
    if (this.#dryRun) return this.#publishDryRun(entries);
    const [superseded, lost] = [new Set<StoredEntry>(), new Set<StoredEntry>()];
    const known: Entities = absent ? new Map() : await readGoals(this.#datahub, entries);
    const notices = noticesFirst ? noticesToWriteFirst(entries, known) : [];
    const whole = differenceBy(entries, notices, ({ key }) => key);
    await converge(this.#datahub, [...notices, ...whole], {
      known,
      stillWanted: async (open, entities) => {
        const recordOf = ({ intents }: StoredEntry): Entity[] =>
          [entities.get(recordIn(intents)?.urn ?? "") ?? []].flat();
        const newer = await this.records.takeNewer(open.flatMap(recordOf));
        const current = open.filter((entry) => !recordOf(entry).some(({ urn }) => newer.has(urn)));
        const wanted = new Set(await this.#unchanged(current));
        for (const entry of open) if (!wanted.has(entry)) superseded.add(entry);
        for (const entry of await this.#reportLost([...wanted], entities)) lost.add(entry);
        return [...wanted].filter((entry) => !lost.has(entry));
      },
      onWrite: (entry, pending) => this.#logWrite(entry, pending, "wrote to DataHub"),
    });
    const done = whole.filter((entry) => !superseded.has(entry) && !lost.has(entry));
    const restaged = await markPublished(this.#ledger, done);
    // A newer entry may have found nothing to change just before our write landed, so it must be published again.
    await this.#work.mark(this.#ledger, PUBLISH, [...restaged, ...[...superseded, ...notices].map(({ key }) => key)]);
  }

  /** Publishes at once, for a caller that is waiting. After a failure or a timeout, the queued job finishes the work. */
  async publishNow(keys: string[], options?: PublishOptions): Promise<void> {
    const attempt = this.publish(keys, options).catch((err: unknown) =>
      this.#log.warn({ err, urn: keys[0] }, "not in DataHub yet; the outbox will write it"),
    );
    await pTimeout(attempt, { milliseconds: PUBLISH_NOW_TIMEOUT_MS, message: false });
  }

  /** Queues the entries that some entities, read since the entries were loaded, do not show. It returns the others. */
  async repairAgainst(entries: StoredEntry[], entities: Entities): Promise<StoredEntry[]> {
    if (this.#dryRun) return entries;
    const broken = pendingWrites(entries, entities);
    await this.#work.mark(
      this.#ledger,
      PUBLISH,
      [...broken.keys()].map(({ key }) => key),
    );
    return entries.filter((entry) => !broken.has(entry));
  }

  /** Checks these entries against DataHub, and queues the ones that it no longer shows. */
  async repair(keys: string[]): Promise<void> {
    if (this.#dryRun || keys.length === 0) return;
    const entries = await this.load(keys);
    await this.repairAgainst(entries, await readGoals(this.#datahub, entries));
  }

  /** For each key that has an entry, says whether the entry's entities were ever created. */
  async states(keys: string[], sql: Sql = this.#ledger): Promise<Map<string, { published: boolean }>> {
    const rows = await loadPublishedFlags(sql, keys);
    return new Map(rows.map(({ key, published }) => [key, { published }]));
  }

  /** Repairs every entry, except those whose keys start with one of the prefixes. */
  async repairAllBut(prefixes: string[], signal: AbortSignal): Promise<void> {
    for await (const keys of entryKeysWithout(this.#ledger, prefixes, REPAIR_PAGE)) {
      signal.throwIfAborted();
      await this.repair(keys);
    }
  }

  /** Creates whichever of Vigil's tags and property definitions DataHub lacks. */
  async defineVocabulary(): Promise<void> {
    if (!this.#dryRun) await ensureDefinitions(this.#datahub, VOCABULARY);
  }
}
