import { messageOf } from "../../base/errors.ts";
import { SYSTEM_ACTOR } from "../../base/metadata/aspect.ts";
import { Refusal } from "../model/refusal.ts";
import { isTimeseries, type Mode } from "../model/registry.ts";
import { typeOf } from "../model/urn.ts";
import { HOOKS } from "./hooks.ts";
import { Indexes } from "./indexes.ts";
import { commit, type Item, prepare } from "./ingest.ts";
import type { Publisher } from "./kafka.ts";
import { PLUGINS } from "./plugins.ts";
import { isGranted } from "./policies.ts";
import { type ChangeLogRecord, type Row, rowNumberOf, Store } from "./store.ts";
import { TIMESERIES_TOPIC, Topic, VERSIONED_TOPIC } from "./topic.ts";

const ASYNC_DELAY_MS = 50;

/** Ties the parts together: a write reaches the store at once, then the change log, then hooks and indexes. */
export class Gms {
  readonly store: Store;
  readonly indexes: Indexes;
  readonly topics = new Map([VERSIONED_TOPIC, TIMESERIES_TOPIC, "PlatformEvent_v1"].map((name) => [name, new Topic()]));
  /** Why asynchronous proposals, hooks and timeseries values failed. Their senders were told of success. */
  readonly failures: string[] = [];
  readonly denied: Set<string>;
  publisher?: Publisher;
  readonly #indexLagMs: number;
  #unindexed: ChangeLogRecord[] = [];
  #indexTimer?: NodeJS.Timeout;
  #queued: (() => void)[] = [];
  #preloaded: ChangeLogRecord[] = [];

  constructor(mode: Mode, indexLagMs: number, denied: string[]) {
    this.store = new Store(mode);
    this.indexes = new Indexes(this.store);
    this.#indexLagMs = indexLagMs;
    this.denied = new Set(denied);
  }

  /** Policies spell some privileges with the suffix _PRIVILEGE and some without, so either is understood. */
  lacks(privilege: string): boolean {
    return this.denied.has(privilege) || this.denied.has(`${privilege}_PRIVILEGE`);
  }

  /** Refuses the request if the sandbox was told to deny this privilege to every caller. */
  require(privilege: string): void {
    if (this.lacks(privilege)) throw new Refusal("forbidden", `Unauthorized: the actor lacks ${privilege}`);
  }

  /** Like `require`, but the actor must also be granted the privilege. Use it for those that DataHub does not give everyone. */
  authorize(actor: string, privilege: string, urn?: string): void {
    this.require(privilege);
    if (isGranted(this.store, actor, privilege, urn)) return;
    throw new Refusal("forbidden", `User ${actor} is unauthorized: it lacks ${privilege} on ${urn ?? "the platform"}`);
  }

  /** Version 0 is the latest. For a timeseries aspect, any other is a time to look back from. */
  read(urn: string, aspectName: string, version = 0): Row | undefined {
    if (isTimeseries(aspectName)) return this.indexes.latestInSeries(urn, aspectName, version);
    const rows = this.store.history(urn)?.get(aspectName);
    const row = version === 0 ? rows?.at(-1) : rows?.find((one) => rowNumberOf(one) === version);
    const shown = row && PLUGINS[aspectName]?.read?.(row.value, this.store);
    return row && shown ? { ...row, value: shown } : row;
  }

  write(items: Item[], actor: string): Item[] {
    return commit(this.store, items, actor, (change) => this.#announce(change));
  }

  /** An asynchronous write: each item lands on its own, later, in the system's name. */
  enqueue(items: Item[], actor: string): void {
    const aspectModified = { time: Date.now(), actor };
    for (const item of items) {
      this.#later(() =>
        this.write([{ ...item, systemMetadata: { ...item.systemMetadata, aspectModified } }], SYSTEM_ACTOR),
      );
    }
  }

  /** Writes items as if they predated the sandbox: they are indexed at once, and produce no event. */
  preload(items: Item[], actor: string): void {
    commit(this.store, items, actor, (change) => {
      this.#attempt(() => this.indexes.apply(change));
      if (HOOKS[change.aspectName]) this.#preloaded.push(change);
    });
  }

  /** Runs the hooks for all that was preloaded. They come last, so that they do not override siblings declared in a file. */
  finishPreloading(): void {
    for (const change of this.#preloaded.splice(0)) {
      this.#attempt(() => this.#runHook(change, (items) => this.preload(items, SYSTEM_ACTOR)));
    }
  }

  delete(urn: string, aspectName: string | undefined, actor: string): void {
    const name = aspectName ?? this.store.spec(typeOf(urn)).keyAspect;
    PLUGINS[name]?.deleting?.(urn, this.store);
    const change = this.store.delete(urn, name, actor);
    if (change) this.#announce(change);
  }

  /** Finishes at once whatever would have happened later. */
  async settle(): Promise<void> {
    while (this.#queued.length > 0) this.#consume();
    this.#index(Number.POSITIVE_INFINITY);
    await this.publisher?.flush();
  }

  #later(work: () => void): void {
    if (this.#queued.push(work) === 1) setTimeout(() => this.#consume(), ASYNC_DELAY_MS).unref();
  }

  #consume(): void {
    for (const work of this.#queued.splice(0)) this.#attempt(work);
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.failures.push(messageOf(error));
    }
  }

  #runHook(change: ChangeLogRecord, write: (items: Item[]) => void): void {
    for (const proposal of HOOKS[change.aspectName]?.(change, this.store, this.indexes) ?? []) {
      write([prepare(this.store, proposal)]);
    }
  }

  #announce(change: ChangeLogRecord): void {
    const inline = this.#indexLagMs === 0 || change.headers?.["X-DataHub-Sync-Index-Update"] === "true";
    this.topics.get(isTimeseries(change.aspectName) ? TIMESERIES_TOPIC : VERSIONED_TOPIC)?.append(change);
    this.publisher?.publish(change);
    if (HOOKS[change.aspectName]) this.#later(() => this.#runHook(change, (items) => this.write(items, SYSTEM_ACTOR)));
    this.#unindexed.push(change);
    if (inline) this.#index(Number.POSITIVE_INFINITY);
    else this.#scheduleIndexing();
  }

  #scheduleIndexing(): void {
    const oldest = this.#unindexed[0];
    if (!oldest || this.#indexTimer) return;
    const wait = Math.max(oldest.created.time + this.#indexLagMs - Date.now(), 5);
    this.#indexTimer = setTimeout(() => this.#index(Date.now() - this.#indexLagMs), wait).unref();
  }

  #index(writtenUntil: number): void {
    clearTimeout(this.#indexTimer);
    this.#indexTimer = undefined;
    const firstLater = this.#unindexed.findIndex((change) => change.created.time > writtenUntil);
    const due = this.#unindexed.splice(0, firstLater < 0 ? this.#unindexed.length : firstLater);
    for (const change of due) this.#attempt(() => this.indexes.apply(change));
    this.#scheduleIndexing();
  }
}
