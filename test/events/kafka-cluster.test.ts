import { range } from "es-toolkit";
import { describe, expect, it, onTestFinished } from "vitest";
import { hasKafka, startKafka } from "../support/services/kafka.ts";
import { kafkaRig } from "./kafka-rig.ts";
import { changeRecord, eventually, table } from "./rig.ts";

const settings = { "default.replication.factor": 2, "offsets.topic.replication.factor": 2 };

describe.skipIf(!hasKafka())("a cluster of two brokers", () => {
  const rig = kafkaRig({ settings });

  it("is read from both leaders, and from the survivor when one dies", { timeout: 180_000 }, async () => {
    const second = await startKafka({ joins: rig.broker, settings });
    onTestFinished(() => second.stop());
    const { send, start, admin, topics } = await rig.freshTopics(2);
    const leaders = async () => {
      const metadata = await admin((client) => client.fetchTopicMetadata({ topics: [topics.changes] }));
      return metadata.topics[0].partitions.map(({ leader }) => leader).sort();
    };
    const { source, intake } = await start();
    expect(await leaders()).toEqual([1, 2]);
    for (const index of [0, 1]) await send([changeRecord(index)], index);
    await eventually(() => expect(intake.urns).toHaveLength(2));

    await second.down();
    await eventually(async () => expect(await leaders()).toEqual([1, 1]));
    for (const index of [2, 3]) await send([changeRecord(index)], index % 2);
    await eventually(() => expect(new Set(intake.urns)).toEqual(new Set(range(4).map(table))));
    await eventually(() => expect(source.health()).toMatchObject({ ready: true, lag: 0 }));
    expect(intake.missed).toBe(1);
  });
});
