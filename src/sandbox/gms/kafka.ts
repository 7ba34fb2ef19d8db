import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import { compress, uncompressSync } from "snappy";
import { messageOf, UnavailableError } from "../../base/errors.ts";
import { isTimeseries } from "../model/registry.ts";
import { toConfluent } from "./avro.ts";
import type { ChangeLogRecord } from "./store.ts";
import { TIMESERIES_TOPIC } from "./topic.ts";

const { CompressionCodecs, CompressionTypes, Kafka, logLevel, Partitioners } = kafkajs;

const MAX_MESSAGE_BYTES = 5_242_880;
const BATCH_BYTES = 512 * 1024;
const RETRY_MS = 250;
const FLUSH_MS = 3000;

/** The framing of Java's Snappy streams: this header, then blocks that each follow their length. */
const XERIAL_HEADER = Buffer.from("82534e41505059000000000100000001", "hex");

const xerial = {
  async compress({ buffer }: { buffer: Buffer }): Promise<Buffer> {
    const block = await compress(buffer);
    const length = Buffer.alloc(4);
    length.writeUInt32BE(block.length);
    return Buffer.concat([XERIAL_HEADER, length, block]);
  },
  async decompress(buffer: Buffer): Promise<Buffer> {
    if (!buffer.subarray(0, 8).equals(XERIAL_HEADER.subarray(0, 8))) return uncompressSync(buffer) as Buffer;
    const blocks: Buffer[] = [];
    for (let at = XERIAL_HEADER.length; at < buffer.length; at += 4 + buffer.readUInt32BE(at)) {
      blocks.push(uncompressSync(buffer.subarray(at + 4, at + 4 + buffer.readUInt32BE(at))) as Buffer);
    }
    return Buffer.concat(blocks);
  },
};

/** The table of codecs is global, and its placeholder for Snappy throws. A codec that is already there stays. */
function registerSnappy(): void {
  try {
    CompressionCodecs[CompressionTypes.Snappy]();
  } catch {
    CompressionCodecs[CompressionTypes.Snappy] = () => xerial;
  }
}

export interface Publisher {
  publish(change: ChangeLogRecord): void;
  /** Resolves once the broker has everything published so far. */
  flush(): Promise<void>;
  close(): Promise<void>;
}

/** Sends changes in order, one batch at a time, and holds them for as long as the broker is down. */
export async function connectKafka(brokers: string[], versionedTopic: string): Promise<Publisher> {
  registerSnappy();
  const retry = { retries: 5, initialRetryTime: 100, maxRetryTime: 1000 };
  const kafka = new Kafka({ clientId: "vigil-sandbox", brokers, retry, logLevel: logLevel.NOTHING });
  const admin = kafka.admin();
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  try {
    await admin.connect();
    const configEntries = [{ name: "max.message.bytes", value: String(MAX_MESSAGE_BYTES) }];
    for (const topic of [versionedTopic, TIMESERIES_TOPIC]) {
      await admin.createTopics({ topics: [{ topic, numPartitions: 3, configEntries }], waitForLeaders: false });
    }
    await producer.connect();
  } catch (error) {
    throw new UnavailableError(`cannot reach Kafka at ${brokers.join(",")}: ${messageOf(error)}`);
  } finally {
    await admin.disconnect();
  }

  let queue: ChangeLogRecord[] = [];
  let sending = Promise.resolve();
  let closed = false;

  async function send(topic: string, messages: kafkajs.Message[]): Promise<void> {
    while (messages.length > 0 && !closed) {
      try {
        await producer.send({ topic, messages, compression: CompressionTypes.Snappy });
        return;
      } catch (error) {
        if ((error as { type?: string }).type === "MESSAGE_TOO_LARGE") {
          return console.error(`sandbox: the change to ${messages[0]?.key} is too large for Kafka, and is lost`);
        }
        await sleep(RETRY_MS);
      }
    }
  }

  async function sendAll(topic: string, changes: ChangeLogRecord[]): Promise<void> {
    let batch: kafkajs.Message[] = [];
    let bytes = 0;
    for (const change of changes) {
      const value = toConfluent(change);
      if (bytes + value.length > BATCH_BYTES) {
        await send(topic, batch);
        [batch, bytes] = [[], 0];
      }
      batch.push({ key: change.urn, value });
      bytes += value.length;
    }
    await send(topic, batch);
  }

  async function drain(): Promise<void> {
    const changes = queue;
    queue = [];
    for (const topic of [versionedTopic, TIMESERIES_TOPIC]) {
      const own = changes.filter(({ aspectName }) => isTimeseries(aspectName) === (topic === TIMESERIES_TOPIC));
      await sendAll(topic, own);
    }
  }

  return {
    publish(change) {
      if (queue.push(change) === 1) sending = sending.then(drain);
    },
    flush: () => sending,
    async close() {
      await Promise.race([sending, sleep(FLUSH_MS, undefined, { ref: false })]);
      closed = true;
      await producer.disconnect();
    },
  };
}
