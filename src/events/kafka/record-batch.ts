import { createRequire } from "node:module";
import type { KafkaMessage } from "kafkajs";
import { inflate, MAX_INFLATED_BYTES } from "./compression.ts";

const require = createRequire(import.meta.url);
const Decoder = require("kafkajs/src/protocol/decoder");
const decodeRecord = require("kafkajs/src/protocol/recordBatch/record/v0/decoder");

export const MAX_BATCH_RECORDS = 100_000;
/** Roughly the memory that a decoded record takes, apart from its bytes. */
const RECORD_OVERHEAD_BYTES = 1024;

/** Positions in a batch: https://kafka.apache.org/documentation/#recordbatch */
const AT = { length: 8, afterLength: 12, attributes: 21, lastOffsetDelta: 23, producerId: 43, count: 57, records: 61 };
const ATTRIBUTES = { codec: 0x07, transactional: 0x10, control: 0x20 };

/** Records that are stored together. */
export interface Records {
  readonly firstOffset: string;
  /** As they were stored, for a dead letter. */
  readonly bytes: Buffer | null;
  /** The memory that reading them took. */
  readonly cost: number;
  /** Throws why they can never be read. */
  read(): KafkaMessage[];
}

/** Batches are read in order, so only the latest is kept inflated. The others die young, which is cheap to collect. */
let latest: { batch: RecordBatch; records: KafkaMessage[] } | undefined;

/** One of Kafka's record batches, kept as the broker sent it and inflated whenever it is read. */
export class RecordBatch implements Records {
  readonly bytes: Buffer;
  cost = 0;

  private constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Undefined if the buffer ends before the batch does. */
  static at(buffer: Buffer, start: number): RecordBatch | undefined {
    const end = start + AT.afterLength + buffer.readInt32BE(start + AT.length);
    return end > buffer.length ? undefined : new RecordBatch(buffer.subarray(start, end));
  }

  get firstOffset(): string {
    return String(this.bytes.readBigInt64BE(0));
  }

  get lastOffset(): string {
    return String(this.bytes.readBigInt64BE(0) + BigInt(this.bytes.readInt32BE(AT.lastOffsetDelta)));
  }

  get count(): number {
    return this.bytes.readInt32BE(AT.count);
  }

  /** Whether it is the marker that ends a transaction. */
  get isControl(): boolean {
    return this.#attribute("control") > 0;
  }

  /** The producer, if the batch is part of a transaction. */
  get transactionOf(): string | undefined {
    return this.#attribute("transactional") > 0 ? String(this.bytes.readBigInt64BE(AT.producerId)) : undefined;
  }

  #attribute(name: keyof typeof ATTRIBUTES): number {
    return this.bytes.readInt16BE(AT.attributes) & ATTRIBUTES[name];
  }

  read(): KafkaMessage[] {
    if (latest?.batch === this) return latest.records;
    const { count } = this;
    // Compaction can empty a batch.
    if (count <= 0) return [];
    if (count > MAX_BATCH_RECORDS) throw new Error(`the batch holds more than ${MAX_BATCH_RECORDS} records`);
    // A batch that fails here may have been inflated up to the limit.
    this.cost = MAX_INFLATED_BYTES;
    const inflated = inflate(this.#attribute("codec"), this.bytes.subarray(AT.records));
    this.cost = inflated.length + count * RECORD_OVERHEAD_BYTES;
    const decoder = new Decoder(inflated);
    // Nothing reads a record's timestamp.
    const context = { firstOffset: this.bytes.readBigInt64BE(0), firstTimestamp: 0n };
    const records: KafkaMessage[] = [];
    while (records.length < count) records.push(decodeRecord(new Decoder(decoder.readVarIntBytes()), context));
    latest = { batch: this, records };
    return records;
  }
}

/** What kafkajs delivers, as patched: one message for a whole batch, with its last offset. */
export type FetchedMessage = KafkaMessage & { batch?: RecordBatch };

/** Messages in the formats from before Kafka 0.11 are in no batch, and kafkajs has already decoded them. */
export function recordsIn(message: FetchedMessage): Records {
  return message.batch ?? { firstOffset: message.offset, bytes: message.value, cost: 0, read: () => [message] };
}
