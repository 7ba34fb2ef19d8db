import { chunk, memoize, uniq } from "es-toolkit";
import pMap from "p-map";
import { stampOf } from "../../datahub/stamps.ts";
import { entityOf } from "../../datahub/urn.ts";
import type { Services } from "../../services.ts";
import { loadParser } from "../../sql/parse.ts";
import { type CommitOptions, commit } from "../commit.ts";
import { triageLost } from "../lost.ts";
import { type Memory, QUEUES, type Stored, watchedBy } from "../model.ts";
import { dependencyOf } from "../rules/reach.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { loadDoubts } from "../store/doubts.ts";
import { loadMemories, type Revisions } from "../store/memories.ts";
import { loadSnapshots } from "../store/snapshots.ts";
import type { Stamps } from "../store/stamps.ts";
import { assess, type Facts, judged } from "./assess.ts";
import { Authors } from "./authors.ts";
import { CatalogReader } from "./catalog-reader.ts";
import { SchemaHistory } from "./schema-history.ts";
import { SqlEdits } from "./sql-edits.ts";
import { upgraded } from "./upgrade.ts";

const MEMORIES_PER_TRANSACTION = 200;
/** One owner or source table can concern every memory. Past this many entities a run starts a new reader, to bound its size. */
const MAX_ENTITIES_HELD = 3000;

/**
 * How far a validation looks. `known` judges what the reader already holds; `follow` reads on along lineage that is
 * new; `retrace` also asks the graph index about every table again.
 */
export type Depth = "known" | "follow" | "retrace";

interface RunOptions {
  dryRun?: boolean;
  onVerdict?(before: Memory, after: Memory): void;
}

/** One look at the catalog, shared by any number of memories. Read them from the ledger before it reads GMS. */
export class Validation implements CommitOptions {
  readonly catalog: CatalogReader;
  readonly #history: SchemaHistory;
  readonly #services: Services;
  readonly #depth: Depth;
  readonly #snapshots: Map<string, Snapshot>;
  readonly #namesAuthors: boolean;
  /** Entities that were found under an open incident. */
  readonly #doubted = new Set<string>();

  /** `unsaved` has baseline snapshots, by fingerprint, that are not in the ledger. With it, no authors are looked up. */
  constructor(services: Services, depth: Depth, unsaved?: Map<string, Snapshot>) {
    this.#snapshots = unsaved ?? new Map();
    this.#namesAuthors = !unsaved;
    this.catalog = new CatalogReader(services.datahub);
    this.#history = new SchemaHistory(services.datahub, depth !== "known");
    this.#services = services;
    this.#depth = depth;
  }

  readonly snapshotOf: CommitOptions["snapshotOf"] = (urn, fingerprint) =>
    this.#snapshots.get(fingerprint) ?? this.catalog.view.get(urn);

  /** The memories as they should be now, in the order given. One without a baseline takes it here. */
  async judge(memories: Memory[]): Promise<Memory[]> {
    const { catalog } = this;
    const { ledger } = this.#services;
    const dependencies = uniq(memories.flatMap(({ dependsOn }) => dependsOn));
    if (this.#depth !== "known") {
      const watched = new Set(memories.flatMap(watchedBy));
      await catalog.read(watched);
      await catalog.explore(dependencies.map(dependencyOf), this.#depth === "follow" ? { traced: watched } : {});
    }
    const outdated = memories.flatMap(({ baseline }) =>
      Object.entries(baseline).flatMap(([urn, { fingerprint }]) =>
        catalog.states.get(urn)?.fingerprint === fingerprint ? [] : fingerprint,
      ),
    );
    const [snapshots, doubts] = await Promise.all([
      loadSnapshots(ledger, uniq(outdated)),
      loadDoubts(ledger, uniq(dependencies.map(entityOf))),
      this.#history.load(memories, catalog),
    ]);
    for (const entity of doubts.keys()) this.#doubted.add(entity);
    const sources = { catalog, snapshots: this.#snapshots };
    for (const [fingerprint, snapshot] of snapshots) sources.snapshots.set(fingerprint, snapshot);
    const current = await upgraded(ledger, memories, sources);

    const verdicts = async (): Promise<{ facts: Facts; after: Memory[] }> => {
      const sql = new SqlEdits(sources);
      if (current.some(({ baseline }) => sql.anyIn(baseline))) sql.parser = await loadParser();
      const facts: Facts = { ...sources, history: this.#history, sql, doubts, now: Date.now() };
      const assessOnce = memoize((memory: Memory) => assess(memory, facts), {
        getCacheKey: ({ dependsOn, baseline }) => JSON.stringify([dependsOn, baseline]),
      });
      return { facts, after: current.map((memory) => judged(memory, assessOnce(memory), facts)) };
    };
    const first = await verdicts();
    if (this.#depth === "known") return first.after;
    // Tests are read only where one could clear an edit, because a table can have hundreds.
    const doubtsSql = first.after.some(({ findings }) => findings.some(({ kind }) => kind === "sql-changed"));
    const { facts, after } =
      doubtsSql && (await catalog.readTests([...first.facts.sql.keyless])) ? await verdicts() : first;
    if (!this.#namesAuthors) return after;
    const authors = new Authors(this.#services.datahub, facts);
    return pMap(after, (memory, at) => authors.credited(memories[at] as Memory, memory), { concurrency: 8 });
  }

  /** Why a Timeline could not be read. Verdicts stand without it, but one may be missing. */
  get failure(): unknown {
    return this.#history.failures.values().next().value;
  }

  /** The stamps of what some judged memories watch. There is none where an incident or an unread Timeline also counts. */
  #stampsFor(memories: Memory[]): Stamps {
    const settled = uniq(memories.flatMap(watchedBy)).filter(
      (urn) => this.catalog.states.has(urn) && !this.#doubted.has(urn) && !this.#history.failures.has(urn),
    );
    return new Map(settled.map((urn) => [urn, stampOf(this.catalog.states.get(urn)?.stamps)]));
  }

  async #runPage(read: Revisions, { dryRun = false, onVerdict }: RunOptions): Promise<void> {
    const { ledger, work, outbox } = this.#services;
    const before = (await loadMemories(ledger, [...read.keys()])).map(({ memory }) => memory);
    const after = await this.judge(before);
    const { waiting, returning } = await triageLost(this.#services, before, after, this.catalog.view, dryRun);
    for (const [at, saved] of before.entries())
      onVerdict?.(saved, waiting.has(saved.urn) ? saved : (after[at] as Memory));
    if (dryRun) return;
    // The reader may be older than a memory loaded just now, so each is held to its revision from before any read.
    const revisions = after.map((memory, at) => {
      const stored: Stored = { memory: before[at] as Memory, revision: read.get(memory.urn) ?? 0 };
      return { stored, memory, action: "validated" as const };
    });
    const due = revisions.filter(({ memory }) => !waiting.has(memory.urn));
    await ledger.transaction(async (sql) => {
      const saved = await commit(this.#services, sql, due, {
        snapshotOf: this.snapshotOf,
        stamps: this.#stampsFor(after),
      });
      await outbox.recreate(
        sql,
        returning.filter((urn) => saved.has(urn)),
      );
      await work.mark(
        sql,
        QUEUES.recheck,
        due.map(({ memory }) => memory.urn).filter((urn) => !saved.has(urn)),
      );
    });
  }

  /** Judges memories a page at a time, and saves the verdicts unless it is a dry run. */
  async run(read: Revisions, options: RunOptions = {}): Promise<void> {
    // These may include a job that the graph index does not show yet, so a new reader needs them too.
    const given = [...this.catalog.states.keys()];
    let [validation, failure]: [Validation, unknown] = [this, undefined];
    for (const page of chunk([...read], MEMORIES_PER_TRANSACTION)) {
      if (validation.catalog.states.size > MAX_ENTITIES_HELD) {
        validation = new Validation(this.#services, this.#depth);
        await validation.catalog.read(given);
      }
      await validation.#runPage(new Map(page), options);
      failure ??= validation.failure;
    }
    if (failure) throw failure;
  }
}
