import kafkajs, { type Cluster } from "kafkajs";
import { waitBriefly } from "../progress.ts";
import { explainKafka, type KafkaConfig, openKafka, RETRY, settingsOf } from "./client.ts";
import { leaveGroup } from "./internals.ts";
import { GroupOffsets } from "./offsets.ts";
import { Reader, type Subscription } from "./reader.ts";

/** It is also how soon a replica learns that the partitions are being shared out again. */
const HEARTBEAT_MS = 1500;
/** Below kafkajs's 30-second request timeout, which a join has to fit. */
const REBALANCE_MS = 20_000;
/** Past this, kafkajs is stuck in a way that it does not report. */
const SILENCE_MS = 60_000;
/** A reader that fails this often in a row may have bad connections, which only a new client replaces. */
const READER_FAILURES = 5;

const REASSIGNED = new Error("the partitions were reassigned");

/**
 * One spell in a consumer group: resolves on abort, and rejects when kafkajs crashes. kafkajs's consumer keeps the
 * membership with its own fetching paused, so heartbeats go on whatever the Reader is waiting for.
 */
export async function consume(config: KafkaConfig, subscription: Subscription, signal: AbortSignal): Promise<void> {
  const { topic, groupId, progress } = subscription;
  const settings = settingsOf(config);
  const client = openKafka(config);
  let cluster!: Cluster;
  const consumer = client.kafka.consumer({
    groupId,
    sessionTimeout: settings.session_timeout,
    rebalanceTimeout: REBALANCE_MS,
    // While paused, kafkajs sleeps for the fetch wait and then sends a heartbeat if one is due.
    maxWaitTimeInMs: Math.min(HEARTBEAT_MS, settings.session_timeout / 4),
    heartbeatInterval: 0,
    metadataMaxAge: 30_000,
    allowAutoTopicCreation: false,
    retry: { ...RETRY, restartOnFailure: async () => false },
    partitionAssigners: [
      (context) => {
        cluster = context.cluster;
        return kafkajs.PartitionAssigners.roundRobin(context);
      },
    ],
  });

  const spell = new AbortController();
  const ended = new Promise((resolve) => spell.signal.addEventListener("abort", resolve));
  const end = (reason?: unknown): void => spell.abort(reason);
  const silence = setTimeout(() => end(new Error("the consumer group stopped answering")), SILENCE_MS);
  let assignment = new AbortController();
  let reading = Promise.resolve();
  let spare = false;
  let memberId: string | undefined;

  async function read(partitions: number[], assigned: AbortSignal): Promise<void> {
    for (let failures = 1; !assigned.aborted; failures++) {
      const reader = new Reader(subscription, cluster, new GroupOffsets(consumer, cluster, topic, groupId));
      const abort = (): void => reader.abort(REASSIGNED);
      assigned.addEventListener("abort", abort);
      const startedAt = Date.now();
      const error = await reader.run(partitions).catch((error) => error);
      assigned.removeEventListener("abort", abort);
      if (Date.now() - startedAt > SILENCE_MS) failures = 1;
      if (failures >= READER_FAILURES && error !== REASSIGNED) return end(error);
      await progress.fail(explainKafka(error, settings), assigned);
    }
  }

  consumer.on(consumer.events.CRASH, ({ payload }) => end(payload.error));
  consumer.on(consumer.events.REBALANCING, () => assignment.abort());
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    memberId = payload.memberId;
    assignment.abort();
    if (spell.signal.aborted) return;
    assignment = new AbortController();
    const assigned = assignment.signal;
    const partitions = payload.memberAssignment[topic] ?? [];
    spare = partitions.length === 0;
    consumer.pause([{ topic }]);
    reading = reading.then(() => read(partitions, assigned));
  });
  consumer.on(consumer.events.HEARTBEAT, () => {
    silence.refresh();
    // With more replicas than partitions, standing by is all the progress that there can be.
    if (spare && progress.lag === 0) progress.advance();
  });

  async function join(): Promise<void> {
    await consumer.connect();
    await consumer.subscribe({ topics: [topic] });
    await consumer.run({ autoCommit: false, eachBatchAutoResolve: false, eachBatch: async () => {} });
  }

  signal.addEventListener("abort", end);
  join().catch(end);
  await ended;
  signal.removeEventListener("abort", end);
  clearTimeout(silence);
  assignment.abort();
  await reading;
  consumer.stop().catch(() => {});
  // This hands the partitions on now. kafkajs would leave only after its sleep.
  if (memberId) await waitBriefly(leaveGroup(cluster, groupId, memberId));
  client.close();
  if (!signal.aborted) throw spell.signal.reason;
}
