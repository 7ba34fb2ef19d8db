import { groupBy } from "es-toolkit";
import type { ZodType } from "zod";
import type { Logger } from "../base/log.ts";
import type { Entity } from "../datahub/aspects.ts";
import type { DataHub } from "../datahub/client.ts";
import type { Intent } from "../datahub/intent.ts";
import { parseResources, RESOURCE_ASPECTS, type Resource, resourceKindOf, revisionOf } from "../datahub/resources.ts";
import type { Sql } from "../ledger/ledger.ts";

// Decides which of the ledger and DataHub has the newer state of a record.
//
// For each record the ledger lists the revision that it last saw in DataHub, then those that it has staged since. A
// revision in DataHub that is above the first and not in the list was written from a state that this ledger lacks, so
// DataHub wins. Comparing only the latest would not do: an old backup can stage a later revision on an older state.

/** Snapshots are named by their content and never change, so they need no revision. */
const KINDS = new Set(["memory", "guard", "case", "metrics"]);
const PAGE = 500;

/** The code that owns one kind of record. */
export interface RecordKind<Body = never> {
  shape: ZodType;
  /** Replaces the ledger's state with these records, where `newerAmong` still says so, and calls `accept` for them. */
  restore(records: Resource<Body>[]): Promise<void>;
  /**
   * DataHub has lost these entries' records. With this hook they are not written again until their owner calls
   * `Outbox.recreate`, as it does once the catalog has what they refer to.
   */
  onLost?(keys: string[]): Promise<void>;
}

/** The intent that writes an entry's record, if it has one. It always comes first. */
export function recordIn([first]: Intent[]): Intent | undefined {
  return first && KINDS.has(resourceKindOf(first.urn) ?? "") ? first : undefined;
}

const LOCKED = (where: string): string =>
  `urn = any (array(select urn from records where ${where} order by urn for no key update))`;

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

  /** Those of some records whose revision this ledger has neither written nor seen, and that are not older than its own. */
  async newerAmong<Each extends { urn: string; revision: number }>(sql: Sql, records: Each[]): Promise<Each[]> {
    const revised = records.filter(({ revision }) => revision > 0);
    if (revised.length === 0) return [];
    const rows = await sql.query<{ urn: string }>(
      `select urn from unnest($1::text[], $2::bigint[]) seen (urn, revision) left join records using (urn)
       where revisions is null or (revision > revisions[1] and revision <> all (revisions))`,
      [revised.map(({ urn }) => urn), revised.map(({ revision }) => revision)],
    );
    const newer = new Set(rows.map(({ urn }) => urn));
    return revised.filter(({ urn }) => newer.has(urn));
  }

  /** Notes that the ledger's state now comes from these records. `keyOf` gives the key of a record's outbox entry. */
  async accept<Each extends Resource>(sql: Sql, records: Each[], keyOf: (record: Each) => string): Promise<void> {
    if (records.length === 0) return;
    await sql.query(
      `insert into records (urn, key, revisions, written)
       select urn, key, array[revision], true from unnest($1::text[], $2::text[], $3::bigint[]) seen (urn, key, revision)
       order by urn collate "C" on conflict (urn) do update set revisions = excluded.revisions, written = true, lost_at = null`,
      [records.map(({ urn }) => urn), records.map(keyOf), records.map(({ revision }) => revision)],
    );
  }

  /** Takes into the ledger those of some platformResources that are newer than its own state, and returns their URNs. */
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
    const query = "select urn from records where urn > $1 order by urn limit $2";
    for (let after: string | undefined = ""; after !== undefined; ) {
      signal.throwIfAborted();
      const urns: string[] = (await this.#ledger.query<Resource>(query, [after, PAGE])).map(({ urn }) => urn);
      await this.takeNewer([...(await this.#datahub.read(urns, RESOURCE_ASPECTS)).values()]);
      after = urns[PAGE - 1];
    }
  }

  /** Asks DataHub which of some entries' records it has lost, and which it has newer. It writes nothing. */
  async compare(keys: string[], signal?: AbortSignal): Promise<Map<string, "lost" | "newer">> {
    const rows = await this.#written(keys);
    const entities = await this.#datahub.read(rows.keys(), RESOURCE_ASPECTS, signal);
    const seen = [...entities.values()].map((entity) => ({ urn: entity.urn, revision: revisionOf(entity) }));
    const newer = new Set((await this.newerAmong(this.#ledger, seen)).map(({ urn }) => urn));
    const differing = [...rows].filter(([urn]) => !entities.has(urn) || newer.has(urn));
    return new Map(differing.map(([urn, key]) => [key, newer.has(urn) ? "newer" : "lost"]));
  }

  /** Each entry's key by its record's URN, for those records that have been in DataHub. */
  async #written(keys: string[]): Promise<Map<string, string>> {
    if (keys.length === 0) return new Map();
    const query = "select urn, key from records where key = any ($1) and written";
    const rows = await this.#ledger.query<{ urn: string; key: string }>(query, [keys]);
    return new Map(rows.map(({ urn, key }) => [urn, key]));
  }

  /**
   * Checks some entries' records before anything is decided about them. It takes in those that are newer and returns
   * their keys, and notes those that are gone. People delete documents and tables, but a record is invisible to them, so
   * one that is gone shows that the catalog itself was wiped or set back.
   */
  async verify(keys: string[]): Promise<Set<string>> {
    const rows = await this.#written(keys);
    const entities = await this.#datahub.read(rows.keys(), RESOURCE_ASPECTS);
    await this.markLost([...rows].flatMap(([urn, key]) => (entities.has(urn) ? [] : key)));
    const taken = await this.takeNewer([...entities.values()]);
    return new Set([...taken].flatMap((urn) => rows.get(urn) ?? []));
  }

  async markLost(keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    const where = LOCKED("key = any ($1) and written and lost_at is null");
    await this.#ledger.query(`update records set lost_at = now() where ${where}`, [keys]);
  }

  /** When each of some entries was found to be lost, for those that still are. */
  async lostSince(keys: string[]): Promise<Map<string, number>> {
    if (keys.length === 0) return new Map();
    const query = "select key, lost_at as at from records where key = any ($1) and lost_at is not null";
    const rows = await this.#ledger.query<{ key: string; at: Date }>(query, [keys]);
    return new Map(rows.map(({ key, at }) => [key, at.getTime()]));
  }

  /** Treats some entries' records as never written. */
  async reset(sql: Sql, keys: string[]): Promise<void> {
    await sql.query(`update records set written = false, lost_at = null where ${LOCKED("key = any ($1)")}`, [keys]);
  }

  /** One sentence about what is waiting to be published again, if anything is. */
  async describeLost(): Promise<string | undefined> {
    const [{ memories = 0, guards = 0 } = {}] = await this.#ledger.query<{ memories: number; guards: number }>(
      `select (count(*) filter (where starts_with(key, 'urn:li:document:')))::int as memories,
         (count(*) filter (where starts_with(key, 'urn:li:assertion:')))::int as guards
       from records where lost_at is not null`,
    );
    if (memories + guards === 0) return undefined;
    return `DataHub has lost what Vigil wrote, and it is published again as the catalog is ingested (memories waiting: ${memories}, guards waiting: ${guards})`;
  }
}

/** How long a lost entry waits for the catalog to be ingested again. After that, what is missing counts as deleted. */
export const REINGESTION_MS = 7 * 86_400_000;
