// The ceiling for anything built on kafkajs's consumer: it reads every batch and does nothing. Arguments: BROKER TOPIC GROUP.
import kafkajs from "kafkajs";
import { uncompressSync } from "snappy";

const [broker, topic, groupId] = process.argv.slice(2);
kafkajs.CompressionCodecs[kafkajs.CompressionTypes.Snappy] = () => ({ decompress: (bytes) => uncompressSync(bytes) });
const consumer = new kafkajs.Kafka({ brokers: [broker], logLevel: kafkajs.logLevel.ERROR }).consumer({ groupId });
await consumer.connect();
await consumer.subscribe({ topics: [topic] });
await consumer.run({ eachBatch: async () => {} });
