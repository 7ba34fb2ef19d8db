import { groupBy, uniqBy } from "es-toolkit";
import pTimeout from "p-timeout";
import { digest } from "../base/digest.ts";
import { UnavailableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Entity } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import { converge, type Goal, type Shortfall, shortfalls } from "../datahub/converge.ts";
import { ensureDefinitions } from "../datahub/definitions.ts";
import type { Intent } from "../datahub/intent.ts";
import { resourceKindOf, withRevision } from "../datahub/resources.ts";
import { VOCABULARY } from "../datahub/vocabulary.ts";
import type { DueWork } from "../jobs/due-work.ts";
import { currentOrigin } from "../jobs/origin.ts";
import type { Sql } from "../ledger/ledger.ts";
import { Records, recordIn } from "./records.ts";

export const PUBLISH = "publish-outbox";

const REPAIR_PAGE = 200;
/** Of a record that cannot be published, only this many staged revisions are remembered. */
const REVISIONS_KEPT = 100;

export interface OutboxEntry {
  /** Usually the URN written to. A later entry with the same key replaces this one. Two keys never share an aspect. */
  key: string;
  /** Written in one transaction. */
  intents: Intent[];
  /** Keep the entry once it is published, so that `repair` can restore it. For state, not for history. */
  kept: boolean;
  /** Its entities are known to have been created already. */
  published?: boolean;
}

interface Staged extends Goal {
  key: string;
  kept: boolean;
  revision: string;
  /** The latest revision of its record, if it has one, and whether DataHub has ever had that record. */
  recordRevision: string | null;
  written: boolean | null;
}

const VERSIONS = `key, revision, revisions[cardinality(revisions)] as "recordRevision"`;

/** What DataHub should show. Entries commit with the verdict that caused them, and a job then publishes them. */
export class Outbox {
  readonly records: Records;
  /** Why nothing may be published for now, if that is so. Entries wait, as they do in an outage. */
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

  /** Staging what is already staged does nothing. Give a delay if the caller is about to `publish` it itself. */
  async stage(sql: Sql, entries: OutboxEntry[], delayMs = 0): Promise<void> {
    if (entries.length === 0) return;
    const latest = uniqBy(entries.toReversed(), (entry) => entry.key);
    const bodies = latest.map((entry) => JSON.stringify(entry.intents));
    // A record's revision follows the clock, so that a restored ledger does not give out the same ones again.
    const changed = await sql.query<{ key: string }>(
      `with changed as (
         insert into outbox (key, intents, digest, kept, published)
         select key, intents::json, digest, kept, published
         from unnest($1::text[], $2::text[], $3::text[], $4::bool[], $5::bool[]) entry (key, intents, digest, kept, published)
         order by key collate "C"
         on conflict (key) do update set intents = excluded.intents, digest = excluded.digest, kept = excluded.kept,
           revision = excluded.revision where outbox.digest <> excluded.digest
         returning key
       ), revised as (
         insert into records as known (urn, key, revisions)
         select urn, key, array[0, (extract(epoch from clock_timestamp()) * 1e6)::bigint]
         from changed join unnest($1::text[], $6::text[]) entry (key, urn) using (key) where urn is not null
         order by urn collate "C"
         on conflict (urn) do update set revisions = known.revisions[cardinality(known.revisions) - ${REVISIONS_KEPT}:]
           || greatest(excluded.revisions[2], known.revisions[cardinality(known.revisions)] + 1)
       ) select key from changed`,
      [
        latest.map(({ key }) => key),
        bodies,
        bodies.map(digest),
        latest.map(({ kept }) => kept),
        latest.map((entry) => entry.published ?? false),
        latest.map(({ intents }) => recordIn(intents)?.urn ?? null),
      ],
    );
    await this.#work.mark(
      sql,
      PUBLISH,
      changed.map(({ key }) => key),
      { delayMs },
    );
  }

  /** Drops entries, so that they are never written or repaired again. */
  async discard(sql: Sql, keys: string[]): Promise<void> {
    await sql.query("delete from outbox where key = any ($1)", [keys]);
  }

  /** Publishes entries that DataHub has lost, and creates their entities again. */
  async recreate(sql: Sql, keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    await sql.query(
      `update outbox set published = false, revision = default
       where key = any (array(select key from outbox where key = any ($1) order by key for update))`,
      [keys],
    );
    await this.records.reset(sql, keys);
    await this.#work.mark(sql, PUBLISH, keys);
  }

  async #load(keys: string[]): Promise<Staged[]> {
    const entries = await this.#ledger.query<Staged>(
      `select ${VERSIONS}, intents, kept, published, written from outbox left join records using (key) where key = any ($1)`,
      [keys],
    );
    return entries.map((entry) => {
      const record = recordIn(entry.intents);
      if (!record) return entry;
      return { ...entry, intents: entry.intents.with(0, withRevision(record, Number(entry.recordRevision))) };
    });
  }

  async #unchanged(entries: Staged[]): Promise<Staged[]> {
    const rows = await this.#ledger.query<Staged>(
      `select ${VERSIONS} from outbox left join records using (key) where key = any ($1)`,
      [entries.map(({ key }) => key)],
    );
    const latest = new Map(rows.map((row) => [row.key, row]));
    return entries.filter(
      ({ key, revision, recordRevision }) =>
        latest.get(key)?.revision === revision && latest.get(key)?.recordRevision === recordRevision,
    );
  }

  /** Hands the entries whose records DataHub has lost to their owners, and returns those. */
  async #handOverLost(entries: Staged[], entities: ReadonlyMap<string, Entity>): Promise<Staged[]> {
    const urnOf = ({ intents }: Staged): string => recordIn(intents)?.urn ?? "";
    const lost = entries.filter(
      (entry) =>
        entry.kept && entry.written && !entities.has(urnOf(entry)) && this.records.kindOf(urnOf(entry))?.onLost,
    );
    for (const some of Object.values(groupBy(lost, (entry) => resourceKindOf(urnOf(entry)) ?? ""))) {
      const keys = some.map(({ key }) => key);
      await this.records.markLost(keys);
      await this.records.kindOf(urnOf(some[0] as Staged))?.onLost?.(keys);
    }
    return lost;
  }

  #logWrite({ key }: Staged, { proposals, deletions }: Shortfall, message: string): void {
    const aspects = proposals.map(({ aspect }) => aspect);
    const deleted = deletions.length > 0 ? deletions : undefined;
    this.#log.info({ origin: currentOrigin.getStore(), urn: key, aspects, deleted }, message);
  }

  /** Shadow mode logs the writes, and drops the entries that a real run would drop. */
  async #rehearse(entries: Staged[]): Promise<void> {
    for (const [entry, shortfall] of await shortfalls(this.#datahub, entries))
      this.#logWrite(entry, shortfall, "would write to DataHub");
    await this.#ledger.query(
      "delete from outbox where not kept and (key, revision) in (select * from unnest($1::text[], $2::bigint[]))",
      [entries.map(({ key }) => key), entries.map(({ revision }) => revision)],
    );
  }

  /**
   * Brings DataHub to the entries' latest state. The order is the fence against a replica that wakes up late: read GMS,
   * confirm that the entry is still the latest and that GMS has no newer record, then write on condition that GMS is
   * still as it was read.
   */
  async publish(keys: string[]): Promise<void> {
    const entries = await this.#load(keys);
    if (entries.length > 0) await this.beforePublishing?.();
    if (this.suspension) throw new UnavailableError(this.suspension);
    if (entries.length === 0) return;
    if (this.#dryRun) return this.#rehearse(entries);
    const [superseded, lost] = [new Set<Staged>(), new Set<Staged>()];
    await converge(this.#datahub, entries, {
      stillWanted: async (open, entities) => {
        const recordOf = ({ intents }: Staged): Entity[] => [entities.get(recordIn(intents)?.urn ?? "") ?? []].flat();
        const newer = await this.records.takeNewer(open.flatMap(recordOf));
        const current = open.filter((entry) => !recordOf(entry).some(({ urn }) => newer.has(urn)));
        const wanted = new Set(await this.#unchanged(current));
        for (const entry of open) if (!wanted.has(entry)) superseded.add(entry);
        for (const entry of await this.#handOverLost([...wanted], entities)) lost.add(entry);
        return [...wanted].filter((entry) => !lost.has(entry));
      },
      onWrite: (entry, shortfall) => this.#logWrite(entry, shortfall, "wrote to DataHub"),
    });
    const done = entries.filter((entry) => !superseded.has(entry) && !lost.has(entry));
    const overtaken = await this.#ledger.query<{ key: string }>(
      `with done as materialized (
         select key, kept, published, record, outbox.revision = done.revision as latest
         from outbox join unnest($1::text[], $2::bigint[], $3::bigint[]) done (key, revision, record) using (key)
         order by key for update of outbox
       ), removed as (delete from outbox where key = any (array(select key from done where latest and not kept))
       ), marked as (update outbox set published = true where key = any (array(select key from done where not published and (kept or not latest)))
       ), confirmed as (
         update records set written = true, lost_at = null, revisions = revisions[coalesce(array_position(revisions, record), 1):]
         from done where records.key = done.key and records.key = any ($1)
           and (not written or lost_at is not null or revisions[1] < record)
       ) select key from done where not latest`,
      [done.map(({ key }) => key), done.map(({ revision }) => revision), done.map((entry) => entry.recordRevision)],
    );
    // Our write may have landed after a newer entry's, if that one found nothing to change.
    await this.#work.mark(
      this.#ledger,
      PUBLISH,
      [...overtaken, ...superseded].map(({ key }) => key),
    );
  }

  /** For a caller who waits, and expects DataHub to show the result. A failure is left to the job that is already due. */
  async publishNow(keys: string[]): Promise<void> {
    const attempt = this.publish(keys).catch((err: unknown) =>
      this.#log.warn({ err, urn: keys[0] }, "not in DataHub yet; the outbox will write it"),
    );
    await pTimeout(attempt, { milliseconds: 5000, message: false });
  }

  /** Publishes again those of these entries that DataHub no longer shows. */
  async repair(keys: string[]): Promise<void> {
    if (this.#dryRun || keys.length === 0) return;
    const broken = await shortfalls(this.#datahub, await this.#load(keys));
    await this.#work.mark(
      this.#ledger,
      PUBLISH,
      [...broken.keys()].map(({ key }) => key),
    );
  }

  /** Those of some keys that have an entry, and whether its entities were ever created. */
  async states(keys: string[], sql: Sql = this.#ledger): Promise<Map<string, { published: boolean }>> {
    const rows = await sql.query<Staged>("select key, published from outbox where key = any ($1)", [keys]);
    return new Map(rows.map(({ key, published }) => [key, { published }]));
  }

  /** Repairs every entry, except those whose keys have some prefix. */
  async repairAllBut(prefix: string, signal: AbortSignal): Promise<void> {
    const query = "select key from outbox where key > $1 and not starts_with(key, $2) order by key limit $3";
    for (let after: string | undefined = ""; after !== undefined; ) {
      signal.throwIfAborted();
      const keys: string[] = (await this.#ledger.query<Staged>(query, [after, prefix, REPAIR_PAGE])).map(
        ({ key }) => key,
      );
      await this.repair(keys);
      after = keys[REPAIR_PAGE - 1];
    }
  }

  /** Creates whichever of Vigil's tags and property definitions DataHub lacks. */
  async defineVocabulary(): Promise<void> {
    if (!this.#dryRun) await ensureDefinitions(this.#datahub, VOCABULARY);
  }
}
