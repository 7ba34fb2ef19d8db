import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { sum } from "es-toolkit";
import type { Admin, Consumer, EachBatchPayload } from "kafkajs";
import pTimeout from "p-timeout";
import type { Intake } from "../event.ts";
import { handOver, type Progress, sleepUnlessAborted, waitBriefly } from "../progress.ts";
import { explainKafka, type KafkaClient, type KafkaConfig, openKafka, RETRY, rootCause, settingsOf } from "./client.ts";
import { registerCodecs } from "./compression.ts";
import { type Decoded, type Decoding, decodeFetched } from "./decode-fetched.ts";
import { fetchBounds, findStart, type Offsets } from "./offsets.ts";

/** What to do with one topic. */
export interface Subscription extends Decoding {
  topic: string;
  groupId: string;
  /** Where a new group begins. */
  startAt: "start" | "end";
  intake: Pick<Intake, "accept" | "missedEvents" | "giveWay">;
  progress: Progress;
}

/** How long a fetch waits on a quiet topic. kafkajs sends heartbeats, and stops, only between fetches. */
const FETCH_WAIT_MS = 2000;
/** The broker sends one record batch even if it is larger. */
const FETCH_BYTES = 2 * 1024 * 1024;
/** A join waits this long for the other members, so it must be below the client's socket timeout. */
const REBALANCE_MS = 20_000;
/** With no heartbeat for this long, kafkajs is stuck in a way that it does not report. */
const SILENCE_MS = 60_000;
/** After this long without progress, the lag is measured by asking the brokers. */
const STALE_LAG_MS = 3000;
/** A commit that fails with one of these was overtaken by a rebalance, after which its records are read again. */
const REBALANCE_ERRORS = ["REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID"];

/** One kafkajs consumer, from joining its group until it is stopped or fails. */
class TopicConsumer {
  readonly #subscription: Subscription;
  readonly #client: KafkaClient;
  readonly #consumer: Consumer;
  readonly #admin: Admin;
  readonly #fetchWaitMs: number;
  readonly #ending = new AbortController();
  readonly #signal = this.#ending.signal;
  /** The partitions that this replica reads, with their committed offsets. Each rebalance makes a new map. */
  #assigned: Offsets = new Map();
  readonly #ends: Offsets = new Map();
  /** Hand-overs and commits run one at a time, in order, so no commit can pass work that is not yet durable. */
  #queue: Promise<void> = Promise.resolve();
  #queued = 0;

  constructor(config: KafkaConfig, subscription: Subscription) {
    const sessionTimeout = settingsOf(config).session_timeout;
    this.#subscription = subscription;
    this.#fetchWaitMs = Math.min(FETCH_WAIT_MS, Math.floor(sessionTimeout / 3));
    this.#client = openKafka(config);
    this.#admin = this.#client.kafka.admin();
    this.#consumer = this.#client.kafka.consumer({
      groupId: subscription.groupId,
      sessionTimeout,
      rebalanceTimeout: REBALANCE_MS,
      maxWaitTimeInMs: this.#fetchWaitMs,
      heartbeatInterval: this.#fetchWaitMs / 2,
      maxBytes: FETCH_BYTES,
      maxBytesPerPartition: FETCH_BYTES,
      metadataMaxAge: 30_000,
      allowAutoTopicCreation: false,
      // kafkajs restarts after only some failures. `keepConsuming` restarts after all of them, with new connections.
      retry: { ...RETRY, restartOnFailure: async () => false },
    });
  }

  readonly #end = (reason?: unknown): void => this.#ending.abort(reason);

  /** Resolves once `stop` is aborted, and rejects on any failure. */
  async run(stop: AbortSignal): Promise<void> {
    const silence = setTimeout(() => this.#end(new Error("the consumer group stopped answering")), SILENCE_MS);
    this.#consumer.on(this.#consumer.events.HEARTBEAT, () => silence.refresh());
    stop.addEventListener("abort", this.#end);
    this.#listen();
    this.#start().catch(this.#end);
    await once(this.#signal, "abort");
    stop.removeEventListener("abort", this.#end);
    // The hand-over in progress may finish and commit first, unless it hangs.
    await pTimeout(this.#queue, { milliseconds: this.#fetchWaitMs, message: false });
    // Stopping leaves the group, so the other replicas take the partitions without waiting for the session to end.
    await waitBriefly(this.#consumer.stop());
    clearTimeout(silence);
    this.#client.close();
    if (!stop.aborted) throw this.#signal.reason;
  }

  async #start(): Promise<void> {
    await Promise.all([this.#consumer.connect(), this.#admin.connect()]);
    await this.#consumer.subscribe({ topics: [this.#subscription.topic], fromBeginning: true });
    await this.#consumer.run({
      autoCommit: false,
      eachBatchAutoResolve: false,
      eachBatch: (payload) => this.#eachBatch(payload),
    });
    await this.#watchLag();
  }

  #listen(): void {
    const consumer = this.#consumer;
    const { events } = consumer;
    let brokerAnswered = false;
    consumer.on(events.CRASH, ({ payload }) => this.#end(payload.error));
    consumer.on(events.GROUP_JOIN, ({ payload }) => {
      const partitions = payload.memberAssignment[this.#subscription.topic] ?? [];
      // A new partition counts as having no lag until its offset is known.
      const offsetOf = (partition: number): number => this.#assigned.get(partition) ?? Number.POSITIVE_INFINITY;
      this.#assigned = new Map(partitions.map((partition) => [partition, offsetOf(partition)]));
      this.#seekToStart();
    });
    consumer.on(events.REQUEST, ({ payload }) => {
      // kafkajs has no event for offsets that fell out of retention, but it then asks where the log begins.
      if (payload.apiName === "ListOffsets") this.#seekToStart();
      if (payload.apiName !== "Fetch") return;
      brokerAnswered = true;
      setImmediate(() => {
        brokerAnswered = false;
      });
    });
    // kafkajs also reports a fetch when it has only slept. That is progress only for a replica with no partitions.
    consumer.on(events.FETCH, () => {
      if (this.#queued === 0 && (brokerAnswered || this.#assigned.size === 0)) this.#reportProgress();
    });
    // `eachBatch` is not called for a batch that holds only transaction markers and aborted records.
    consumer.on(events.END_BATCH_PROCESS, ({ payload: { batchSize, partition, lastOffset } }) => {
      const assigned = this.#assigned;
      if (batchSize === 0) this.#enqueue(() => this.#advance(assigned, partition, Number(lastOffset) + 1));
    });
  }

  /** A step that fails ends this consumer, and the steps after it do not run. */
  #enqueue(step: () => Promise<void>): void {
    this.#queued++;
    this.#queue = this.#queue
      .then(() => (this.#signal.aborted ? undefined : step()))
      .catch(this.#end)
      .finally(() => this.#queued--);
  }

  /** Sends heartbeats meanwhile, so that an outage of the ledger or the registry does not cost the group a member. */
  async #waitFor(work: Promise<void> | undefined, { heartbeat, isRunning }: EachBatchPayload): Promise<void> {
    const ending = work?.then(() => true);
    for (let hasEnded = false; ending && !hasEnded && isRunning(); await heartbeat())
      hasEnded = (await pTimeout(ending, { milliseconds: this.#fetchWaitMs, message: false })) === true;
  }

  async #waitForQueue(payload: EachBatchPayload): Promise<void> {
    while (this.#queued > 0 && payload.isRunning()) await this.#waitFor(this.#queue, payload);
  }

  /** Pauses fetching until the group has a usable offset for every partition, and resumes from those offsets. */
  #seekToStart(): void {
    const { topic, groupId, startAt, intake, progress } = this.#subscription;
    const assigned = this.#assigned;
    this.#consumer.pause([{ topic }]);
    this.#enqueue(async () => {
      const { starts, moved, missed, ends } = await findStart(this.#admin, { topic, groupId, startAt }, assigned);
      // The loss is recorded first, so that it is found again if the process dies before the commit.
      if (missed) await progress.retryForever(() => intake.missedEvents(), this.#signal);
      if (!(await this.#commit(assigned, moved))) return;
      for (const [partition, offset] of starts) {
        assigned.set(partition, offset);
        this.#consumer.seek({ topic, partition, offset: String(offset) });
      }
      for (const [partition, end] of ends) this.#ends.set(partition, end);
      this.#consumer.resume([{ topic }]);
      // After a failure, only a fetch shows that the cause has gone.
      if (progress.failures === 0) this.#reportProgress();
    });
  }

  /** Returns as soon as the batch's hand-over has begun, so that the next fetch and its decoding overlap with it. */
  async #eachBatch(payload: EachBatchPayload): Promise<void> {
    const { intake, progress } = this.#subscription;
    const { partition, highWatermark } = payload.batch;
    const assigned = this.#assigned;
    this.#ends.set(partition, Number(highWatermark));
    // A backlog must show before its first jobs start, since they give way to it.
    this.#measureLag();
    const decoded = await this.#decode(payload);
    await this.#waitForQueue(payload);
    // kafkajs fetches a batch again unless its offset is resolved.
    if (!decoded || this.#signal.aborted || payload.isStale() || assigned !== this.#assigned) return;
    const { batch, count, lastOffset } = decoded;
    payload.resolveOffset(lastOffset);
    this.#enqueue(async () => {
      await handOver(batch, intake, progress, this.#signal);
      progress.consumed += count;
      await this.#advance(assigned, partition, Number(lastOffset) + 1);
    });
  }

  /** Undefined if the consumer ended meanwhile. */
  async #decode(payload: EachBatchPayload): Promise<Decoded | undefined> {
    const { intake, progress } = this.#subscription;
    const decoding = decodeFetched(payload.batch, this.#subscription);
    for (;;) {
      const { done, value } = decoding.next();
      if (done) return value;
      if (value === "pause") {
        await nextTurn();
        await this.#waitFor(intake.giveWay?.(), payload);
      } else {
        this.#enqueue(() => progress.retryForever(value, this.#signal));
        await this.#waitForQueue(payload);
      }
      if (this.#signal.aborted || !payload.isRunning()) return undefined;
    }
  }

  async #advance(assigned: Offsets, partition: number, offset: number): Promise<void> {
    if (!assigned.has(partition) || !(await this.#commit(assigned, new Map([[partition, offset]])))) return;
    assigned.set(partition, offset);
    this.#reportProgress();
  }

  /** False if the group has rebalanced since `assigned` was current. */
  async #commit(assigned: Offsets, offsets: Offsets): Promise<boolean> {
    if (assigned !== this.#assigned) return false;
    const { topic } = this.#subscription;
    const entries = [...offsets].map(([partition, offset]) => ({ topic, partition, offset: String(offset) }));
    try {
      await this.#consumer.commitOffsets(entries);
    } catch (error) {
      if (REBALANCE_ERRORS.includes(rootCause(error).type ?? "")) return false;
      throw error;
    }
    return assigned === this.#assigned;
  }

  /** Fetches tell where the log ends, but they stop when hand-overs do, which is when an operator looks at the lag. */
  async #watchLag(): Promise<void> {
    const { topic, progress } = this.#subscription;
    while (!this.#signal.aborted) {
      if (Date.now() - progress.progressedAt > STALE_LAG_MS && this.#ends.size > 0) {
        for (const { partition, end } of await fetchBounds(this.#admin, topic)) this.#ends.set(partition, end);
        this.#measureLag();
      }
      await sleepUnlessAborted(STALE_LAG_MS, this.#signal);
    }
  }

  #measureLag(): void {
    const behind = [...this.#assigned].map(([partition, offset]) => (this.#ends.get(partition) ?? 0) - offset);
    this.#subscription.progress.lag = sum(behind.map((records) => Math.max(records, 0)));
  }

  #reportProgress(): void {
    if (this.#signal.aborted) return;
    this.#measureLag();
    this.#subscription.progress.advance();
  }
}

/** Consumes one topic until the signal is aborted. After any failure it reports the cause and starts again. */
export async function keepConsuming(config: KafkaConfig, subscription: Subscription, stop: AbortSignal): Promise<void> {
  registerCodecs();
  while (!stop.aborted) {
    try {
      await new TopicConsumer(config, subscription).run(stop);
    } catch (error) {
      await subscription.progress.fail(explainKafka(error, settingsOf(config)), stop);
    }
  }
}
