import { sum } from "es-toolkit";
import kafkajs from "kafkajs";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { openKafka, startKafkaSource, withAdmin } from "../../src/events/kafka.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { type KafkaOptions, type KafkaServer, startKafka } from "../support/services/kafka.ts";
import { eventually, log, RecordingIntake } from "./rig.ts";

/** One broker and registry for a suite, with `freshTopics` for each test. */
export function kafkaRig(options?: KafkaOptions) {
  const rig = { freshTopics } as { broker: KafkaServer; sandbox: Sandbox; freshTopics: typeof freshTopics };
  let groups = 0;
  beforeAll(async () => {
    [rig.broker, rig.sandbox] = await Promise.all([startKafka(options), startSandbox()]);
  });
  afterAll(() => Promise.all([rig.broker?.stop(), rig.sandbox?.close()]));

  async function freshTopics(partitions = 3) {
    const group = `group${++groups}`;
    const topics = { changes: `${group}.changes`, metrics: `${group}.metrics` };
    const settings = (kafka = {}) => ({
      datahub: { server: rig.sandbox.url },
      kafka: { brokers: rig.broker.brokers, group_id: group, session_timeout: "3s", topics, ...kafka },
    });
    const config = (kafka = {}) => parseConfig(settings(kafka));
    const admin = (use) => withAdmin(config(), use);
    const create = (topic, numPartitions = 1) =>
      admin(async (client) => {
        await client.createTopics({ topics: [{ topic, numPartitions }], waitForLeaders: false });
        // The broker learns of a topic a moment after the controller has acknowledged it.
        await eventually(async () => expect(await client.listTopics()).toContain(topic));
      });
    await create(topics.changes, partitions);

    async function produce(use, producerOptions = {}) {
      const client = openKafka(config());
      const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
      const retry = { retries: 30 };
      const producer = client.kafka.producer({ createPartitioner, retry, ...producerOptions });
      await producer.connect();
      await use(producer).finally(() => client.close());
    }

    return {
      group,
      topics,
      settings,
      config,
      admin,
      create,
      produce,
      send: (values, partition?: number) =>
        produce((to) => to.send({ topic: topics.changes, messages: values.map((value) => ({ value, partition })) })),
      sendMetrics: (messages) => produce((to) => to.send({ topic: topics.metrics, messages })),
      async committed() {
        const [{ partitions }] = await admin((client) =>
          client.fetchOffsets({ groupId: group, topics: [topics.changes] }),
        );
        return sum(partitions.map(({ offset }) => Number(offset)));
      },
      async start(kafka = {}, intake = new RecordingIntake()) {
        const source = await startKafkaSource(config(kafka), intake, log);
        onTestFinished(() => source.stop());
        await eventually(() => expect(source.health()).toMatchObject({ ready: true }));
        return { source, intake };
      },
    };
  }
  return rig;
}
