import type { Cluster, Consumer } from "kafkajs";

/** The next offset to read, by partition. */
export type Offsets = Map<number, number>;

function toOffsets(topics: { partitions: { partition: number; offset: string }[] }[]): Offsets {
  const partitions = topics.flatMap((topic) => topic.partitions);
  return new Map(partitions.map(({ partition, offset }) => [partition, Number(offset)]));
}

/** One group's place in one topic. */
export class GroupOffsets {
  readonly #consumer: Consumer;
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #groupId: string;

  constructor(consumer: Consumer, cluster: Cluster, topic: string, groupId: string) {
    this.#consumer = consumer;
    this.#cluster = cluster;
    this.#topic = topic;
    this.#groupId = groupId;
  }

  #everyPartition(): { topic: string; partitions: { partition: number }[] } {
    const known = this.#cluster.findTopicPartitionMetadata(this.#topic);
    return { topic: this.#topic, partitions: known.map(({ partitionId }) => ({ partition: partitionId })) };
  }

  async edge(side: "start" | "end"): Promise<Offsets> {
    const request = { ...this.#everyPartition(), fromBeginning: side === "start" };
    return toOffsets(await this.#cluster.fetchTopicsOffset([request]));
  }

  /** Leaves out partitions that the group has never committed. */
  async committed(): Promise<Offsets> {
    const groupId = this.#groupId;
    const coordinator = await this.#cluster.findGroupCoordinator({ groupId });
    const { responses } = await coordinator.offsetFetch({ groupId, topics: [this.#everyPartition()] as never });
    return new Map([...toOffsets(responses)].filter(([, offset]) => offset >= 0));
  }

  async commit(offsets: Offsets): Promise<void> {
    const topic = this.#topic;
    await this.#consumer.commitOffsets(
      [...offsets].map(([partition, offset]) => ({ topic, partition, offset: String(offset) })),
    );
  }
}
