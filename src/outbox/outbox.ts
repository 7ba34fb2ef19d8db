import { uniqBy } from "es-toolkit";
import pTimeout from "p-timeout";
import { digest } from "../base/digest.ts";
import type { Logger } from "../base/log.ts";
import type { DataHub } from "../datahub/client.ts";
import { converge, type Goal, shortfalls } from "../datahub/converge.ts";
import { ensureDefinitions } from "../datahub/definitions.ts";
import type { Intent } from "../datahub/intent.ts";
import type { Proposal } from "../datahub/proposals.ts";
import { VOCABULARY } from "../datahub/vocabulary.ts";
import type { DueWork } from "../jobs/due-work.ts";
import { currentOrigin } from "../jobs/origin.ts";
import type { Sql } from "../ledger/ledger.ts";

export const PUBLISH = "publish-outbox";

const REPAIR_PAGE = 200;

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

type Staged = Goal & { key: string; revision: string };

/** What DataHub should show. Entries commit with the verdict that caused them, and a job then publishes them. */
export class Outbox {
  readonly #ledger: Sql;
  readonly #work: DueWork;
  readonly #datahub: DataHub;
  readonly #log: Logger;
  readonly #dryRun: boolean;

  constructor(services: { ledger: Sql; work: DueWork; datahub: DataHub; log: Logger; dryRun: boolean }) {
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
    const changed = await sql.query<{ key: string }>(
      `insert into outbox (key, intents, digest, kept, published)
       select key, intents::json, digest, kept, published
       from unnest($1::text[], $2::text[], $3::text[], $4::bool[], $5::bool[]) entry (key, intents, digest, kept, published)
       order by key collate "C"
       on conflict (key) do update set intents = excluded.intents, digest = excluded.digest, kept = excluded.kept,
         revision = excluded.revision where outbox.digest <> excluded.digest
       returning key`,
      [
        latest.map(({ key }) => key),
        bodies,
        bodies.map(digest),
        latest.map(({ kept }) => kept),
        latest.map((entry) => entry.published ?? false),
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

  #load(keys: string[]): Promise<Staged[]> {
    return this.#ledger.query("select key, intents, published, revision from outbox where key = any ($1)", [keys]);
  }

  async #unchanged(entries: Staged[]): Promise<Staged[]> {
    const rows = await this.#ledger.query<Staged>("select key, revision from outbox where key = any ($1)", [
      entries.map(({ key }) => key),
    ]);
    const revisions = new Map(rows.map(({ key, revision }) => [key, revision]));
    return entries.filter(({ key, revision }) => revisions.get(key) === revision);
  }

  #logWrite({ key }: Staged, proposals: Proposal[], message: string): void {
    const aspects = proposals.map(({ aspect }) => aspect);
    this.#log.info({ origin: currentOrigin.getStore(), urn: key, aspects }, message);
  }

  /**
   * Brings DataHub to the entries' latest state. The order is the fence against a replica that wakes up late: read GMS,
   * confirm that the entry is still the latest, then write on condition that GMS is still as it was read.
   */
  async publish(keys: string[]): Promise<void> {
    const entries = await this.#load(keys);
    if (entries.length === 0) return;
    if (this.#dryRun) {
      for (const [entry, proposals] of await shortfalls(this.#datahub, entries))
        this.#logWrite(entry, proposals, "would write to DataHub");
      return;
    }
    const superseded = new Set<Staged>();
    await converge(this.#datahub, entries, {
      stillWanted: async (open) => {
        const wanted = new Set(await this.#unchanged(open));
        for (const entry of open) if (!wanted.has(entry)) superseded.add(entry);
        return [...wanted];
      },
      onWrite: (entry, proposals) => this.#logWrite(entry, proposals, "wrote to DataHub"),
    });
    const done = entries.filter((entry) => !superseded.has(entry));
    const overtaken = await this.#ledger.query<{ key: string }>(
      `with done as materialized (
         select key, kept, published, outbox.revision = done.revision as latest
         from outbox join unnest($1::text[], $2::bigint[]) done (key, revision) using (key) order by key for update of outbox
       ), removed as (delete from outbox where key = any (array(select key from done where latest and not kept))
       ), marked as (update outbox set published = true where key = any (array(select key from done where not published and (kept or not latest)))
       ) select key from done where not latest`,
      [done.map(({ key }) => key), done.map(({ revision }) => revision)],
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
  async states(keys: string[]): Promise<Map<string, { published: boolean }>> {
    const rows = await this.#ledger.query<Staged>("select key, published from outbox where key = any ($1)", [keys]);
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
