import { setImmediate as yieldTurn } from "node:timers/promises";
import { Mutex } from "async-mutex";
import { sum } from "es-toolkit";
import type { Cluster } from "kafkajs";
import { UnavailableError } from "../../base/errors.ts";
import type { Batch, Intake } from "../event.ts";
import { unreadable } from "../input.ts";
import { emptyBatch, handOver, type Progress, pause, waitBriefly } from "../progress.ts";
import type { Decode } from "./change-log.ts";
import { fetchUndecoded } from "./internals.ts";
import type { GroupOffsets, Offsets } from "./offsets.ts";
import { batchesIn, type KafkaRecord, type RecordBatch, unpack } from "./records.ts";

/** What to do with one topic. */
export interface Subscription {
  topic: string;
  groupId: string;
  /** Where a new group begins. */
  startAt: "start" | "end";
  decode: Decode;
  /** Whether a dead letter keeps the start of its record. The change log's would hold the text of aspects. */
  sampled?: boolean;
  intake: Pick<Intake, "accept" | "missedEvents">;
  progress: Progress;
}

interface Fetched {
  partition: number;
  /** The first batch may begin before this. */
  from: number;
  batches: RecordBatch[];
}

/** A batch, and the offsets that may be committed once it is accepted. */
interface Delivery {
  batch: Batch;
  offsets: Offsets;
  records: number;
  bytes: number;
}

/** The broker answers as soon as there is a record, so this only sets the pace of an idle topic. */
const FETCH_WAIT_MS = 2000;
/** The broker sends one batch even if it is larger. */
const FETCH_BYTES = 2 * 1024 * 1024;
/** A batch keeps its records' bytes in memory until it is accepted. */
const HAND_OVER_BYTES = 8 * 1024 * 1024;
const HAND_OVER_RECORDS = 10_000;

/**
 * Reads some partitions from their committed offsets until it is aborted or fails. Three steps overlap: the next fetch,
 * decoding, and the previous batch's hand-over and commit. Each holds one piece of work, so memory stays flat.
 */
export class Reader {
  readonly #subscription: Subscription;
  readonly #cluster: Cluster;
  readonly #group: GroupOffsets;
  readonly #ended = new AbortController();
  readonly #signal = this.#ended.signal;
  readonly #decoding = new Mutex();
  readonly #ends: Offsets = new Map();
  readonly #durable: Offsets = new Map();
  #handingOver: Promise<void> = Promise.resolve();

  constructor(subscription: Subscription, cluster: Cluster, group: GroupOffsets) {
    this.#subscription = subscription;
    this.#cluster = cluster;
    this.#group = group;
  }

  /** Always rejects: with the failure, or with the reason given to `abort`. */
  async run(partitions: number[]): Promise<never> {
    const ended = new Promise((resolve) => this.#signal.addEventListener("abort", resolve));
    this.#start(partitions).catch((error) => this.abort(error));
    await ended;
    await waitBriefly(this.#handingOver);
    throw this.#signal.reason;
  }

  abort(reason: unknown): void {
    this.#ended.abort(reason);
  }

  async #start(partitions: number[]): Promise<void> {
    await this.#cluster.refreshMetadata();
    const offsets = await this.#fixStart();
    for (const partition of partitions) this.#durable.set(partition, offsets.get(partition) ?? 0);
    if (partitions.length === 0) return this.#report();
    const leaders = this.#cluster.findLeaderForPartitions(this.#subscription.topic, partitions);
    await Promise.all([this.#watchLag(), ...Object.entries(leaders).map(([node, led]) => this.#follow(node, led))]);
  }

  /** Fetches tell where the log ends, but they stop when the work does, which is just when lag matters. */
  async #watchLag(): Promise<void> {
    const { progress } = this.#subscription;
    while (!this.#signal.aborted) {
      if (Date.now() - progress.progressedAt > FETCH_WAIT_MS * 1.5 && this.#ends.size > 0) {
        for (const [partition, end] of await this.#group.edge("end")) this.#ends.set(partition, end);
        this.#measureLag();
      }
      await pause(FETCH_WAIT_MS, this.#signal);
    }
  }

  /** Commits a start for every partition that lacks one, other replicas' too, so that no later event is skipped. */
  async #fixStart(): Promise<Offsets> {
    // In this order, an end that we commit is older than the moment at which any other replica reported ready.
    const ends = await this.#group.edge("end");
    const committed = await this.#group.committed();
    if ([...ends.keys()].every((partition) => committed.has(partition))) return committed;
    const skipsHistory = committed.size === 0 && this.#subscription.startAt === "end";
    const edges = skipsHistory ? ends : await this.#group.edge("start");
    const starts = new Map([...edges].filter(([partition]) => !committed.has(partition)));
    await (this.#subscription.startAt === "end" ? this.#skipTo(starts) : this.#group.commit(starts));
    return new Map([...committed, ...starts]);
  }

  /** The loss is made durable first: after a crash between the two, it is found again. */
  async #skipTo(offsets: Offsets): Promise<void> {
    const { intake, progress } = this.#subscription;
    await progress.insist(() => intake.missedEvents(), this.#signal);
    await this.#group.commit(offsets);
  }

  async #follow(nodeId: string, partitions: number[]): Promise<void> {
    const next: Offsets = new Map(partitions.map((partition) => [partition, this.#durable.get(partition) ?? 0]));
    // The first fetch does not wait, so that a quiet topic is reported ready at once.
    let fetching = this.#fetch(nodeId, next, 0);
    for (;;) {
      const fetched = await fetching;
      this.#signal.throwIfAborted();
      fetching = this.#fetch(nodeId, next, FETCH_WAIT_MS);
      // Its failure is met on the next round, unless the reader has ended by then.
      fetching.catch(() => {});
      await this.#decoding.runExclusive(() => this.#decode(fetched));
    }
  }

  async #fetch(nodeId: string, next: Offsets, maxWaitTime: number): Promise<Fetched[]> {
    const partitions = [...next].map(([partition, offset]) => ({
      partition,
      fetchOffset: String(offset),
      maxBytes: FETCH_BYTES,
    }));
    const topics = [{ topic: this.#subscription.topic, partitions }];
    const request = { topics, maxWaitTime, minBytes: 1, maxBytes: FETCH_BYTES };
    const answer = await fetchUndecoded(await this.#cluster.findBroker({ nodeId }), request).catch(async (error) => {
      if (error.name !== "KafkaJSOffsetOutOfRange") throw error;
      await this.#recoverOutOfRange(error.partition);
      throw new UnavailableError(`offsets of ${error.topic}/${error.partition} fell out of retention`);
    });
    return answer.map((fetched) => {
      const { partition } = fetched;
      const from = next.get(partition) ?? 0;
      const batches = batchesIn(fetched);
      next.set(partition, Math.max(batches.at(-1)?.nextOffset ?? from, from));
      this.#ends.set(partition, fetched.end);
      return { partition, from, batches };
    });
  }

  async #recoverOutOfRange(partition: number): Promise<void> {
    await this.#decoding.runExclusive(async () => {
      await this.#handingOver;
      const starts = [...(await this.#group.edge("start"))];
      const lost = starts.filter(([one, start]) => one === partition || (this.#durable.get(one) ?? start) < start);
      await this.#skipTo(new Map(lost));
    });
  }

  async #decode(fetched: Fetched[]): Promise<void> {
    const fresh = (): Delivery => ({ batch: emptyBatch(), offsets: new Map(), records: 0, bytes: 0 });
    let delivery = fresh();
    for (const { partition, from, batches } of fetched) {
      const name = `${this.#subscription.topic}/${partition}`;
      for (const stored of batches) {
        for (const record of this.#unpack(stored, name, delivery)) {
          if (record.offset < from) continue;
          delivery.records++;
          for (let step = this.#add(record, delivery.batch); step; step = this.#add(record, delivery.batch)) {
            await this.#subscription.progress.insist(step, this.#signal);
          }
        }
        delivery.offsets.set(partition, stored.nextOffset);
        if (delivery.bytes < HAND_OVER_BYTES && delivery.records < HAND_OVER_RECORDS) continue;
        await this.#deliver(delivery);
        delivery = fresh();
      }
    }
    await this.#deliver(delivery);
  }

  #unpack({ bytes, firstOffset }: RecordBatch, name: string, delivery: Delivery): KafkaRecord[] {
    if (!bytes) return [];
    try {
      const { records, size } = unpack(bytes, name);
      delivery.bytes += size;
      return records;
    } catch (error) {
      delivery.batch.unreadable.push(
        unreadable(`${name}@${firstOffset}`, error, this.#subscription.sampled ? bytes : null),
      );
      return [];
    }
  }

  #add(record: KafkaRecord, batch: Batch): ReturnType<Decode> {
    try {
      return this.#subscription.decode(record, batch);
    } catch (error) {
      batch.unreadable.push(unreadable(record.origin, error, this.#subscription.sampled ? record.value : null));
      return undefined;
    }
  }

  /** Waits for the previous delivery, then starts this one. A failure ends the reader, so none can overtake another. */
  async #deliver({ batch, offsets, records }: Delivery): Promise<void> {
    const { intake, progress } = this.#subscription;
    await this.#handingOver;
    this.#signal.throwIfAborted();
    this.#handingOver = handOver(batch, intake, progress, this.#signal)
      .then(async () => {
        progress.consumed += records;
        if (offsets.size > 0) await this.#group.commit(offsets);
        for (const [partition, offset] of offsets) this.#durable.set(partition, offset);
        this.#report();
      })
      .catch((error) => this.abort(error));
    // Lets the hand-over reach the network before the next batch takes the thread.
    await yieldTurn();
  }

  #measureLag(): void {
    const behind = [...this.#durable].map(([partition, offset]) => (this.#ends.get(partition) ?? 0) - offset);
    this.#subscription.progress.lag = sum(behind.map((records) => Math.max(records, 0)));
  }

  #report(): void {
    if (this.#signal.aborted) return;
    this.#measureLag();
    this.#subscription.progress.advance();
  }
}
