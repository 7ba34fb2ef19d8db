import kafkajs from "kafkajs";
import { waitFor } from "./wait-for.ts";

const PARTITIONS = 3;

/** One run's topics and consumer groups, with what the harness does to them. */
export async function openTopics(brokers, group) {
  const names = { changes: `${group}.changes`, metrics: `${group}.metrics` };
  const groups = { changes: group, metrics: `${group}-metrics` };
  const retry = { retries: 1, initialRetryTime: 100 };
  const kafka = new kafkajs.Kafka({ brokers, retry, logLevel: kafkajs.logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  const admin = kafka.admin();
  // The admin's way to set offsets is to join the group, which takes seconds. This commits them directly.
  const createCluster = Object.getOwnPropertySymbols(kafka).find((key) => key.description.endsWith("createCluster"));
  const cluster = kafka[createCluster]({});
  const clients = [producer, admin, cluster];
  await waitFor("Kafka", () => Promise.all(clients.map((client) => client.connect())));
  const topics = Object.values(names).map((topic) => ({ topic, numPartitions: PARTITIONS }));
  await waitFor("topics", () => admin.createTopics({ topics, waitForLeaders: false }));
  /** The first offset that each partition of the change log still has. */
  const kept = Array(PARTITIONS).fill(0);
  let sent = 0;

  /** Resolves to the origin of the first record. */
  async function send(which, values) {
    const partition = sent++ % PARTITIONS;
    const messages = values.map((value) => ({ key: "chaos", value, partition }));
    const [{ baseOffset }] = await waitFor("a send", () => producer.send({ topic: names[which], messages }));
    return { which, partition, offset: Number(baseOffset), origin: `${names[which]}/${partition}@${baseOffset}` };
  }

  async function unread(which) {
    const ends = await admin.fetchTopicOffsets(names[which]);
    const [{ partitions }] = await admin.fetchOffsets({ groupId: groups[which], topics: [names[which]] });
    const committed = (partition) => Number(partitions.find((one) => one.partition === partition).offset);
    return ends.reduce((total, { partition, high }) => total + Number(high) - committed(partition), 0);
  }

  return {
    names,
    send,
    sendMetrics: (points) =>
      Promise.all(
        [0, 1].map((half) =>
          send(
            "metrics",
            points.filter((_, n) => n % 2 === half).map((point) => JSON.stringify(point)),
          ),
        ),
      ),
    unread: async () => (await unread("changes")) + (await unread("metrics")),
    /** The broker refuses this until the groups have no members. */
    async rewind() {
      for (const [which, groupId] of Object.entries(groups)) {
        const partitions = kept.map((first, partition) => ({
          partition,
          offset: `${which === "changes" ? first : 0}`,
        }));
        const commit = { groupId, groupGenerationId: -1, memberId: "", topics: [{ topic: names[which], partitions }] };
        await waitFor("a rewind", async () => {
          await cluster.refreshMetadata();
          await (await cluster.findGroupCoordinator({ groupId })).offsetCommit(commit);
        });
      }
    },
    /** Deletes the whole change log, as retention would. Resolves to how many records had not been read. */
    expire: () =>
      waitFor("records to be deleted", async () => {
        const lost = await unread("changes");
        const ends = await admin.fetchTopicOffsets(names.changes);
        const partitions = ends.map(({ partition, high }) => ({ partition, offset: high }));
        await admin.deleteTopicRecords({ topic: names.changes, partitions });
        for (const { partition, high } of ends) kept[partition] = Number(high);
        return lost;
      }),
    hasExpired: ({ which, partition, offset }) => which === "changes" && offset < kept[partition],
    async close() {
      await admin.deleteTopics({ topics: Object.values(names) }).catch(() => {});
      await Promise.all(clients.map((client) => client.disconnect()));
    },
  };
}
