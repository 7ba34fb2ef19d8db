// Kafka's record batch format: https://kafka.apache.org/documentation/#recordbatch
import { inflate } from "./compression.ts";
import type { FetchedPartition } from "./internals.ts";

/** Where each field of a batch's header starts. */
const AT = { length: 8, counted: 12, magic: 16, attributes: 21, lastDelta: 23, producer: 43, count: 57, records: 61 };
const CODEC_MASK = 0x07;
const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;

export interface RecordBatch {
  firstOffset: number;
  nextOffset: number;
  /** Absent for a transaction's marker and for aborted records, which only take up offsets. */
  bytes?: Buffer;
}

class Cursor {
  readonly #bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at: number) {
    this.#bytes = bytes;
    this.at = at;
  }

  /** A zigzag varint. Arithmetic rather than shifts, because a timestamp's delta can pass 32 bits. */
  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.at++];
      if (byte === undefined) throw new Error("the record batch is cut short");
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    }
  }

  skipField(): void {
    const length = this.varint();
    if (length > 0) this.at += length;
  }

  field(): Buffer | null {
    const length = this.varint();
    if (length < 0) return null;
    this.at += length;
    return this.#bytes.subarray(this.at - length, this.at);
  }
}

export class KafkaRecord {
  readonly offset: number;
  /** Null in a tombstone. */
  readonly value: Buffer | null;
  readonly #partition: string;
  readonly #batch: Buffer;
  readonly #headersAt: number;

  constructor(partition: string, offset: number, value: Buffer | null, batch: Buffer, headersAt: number) {
    this.offset = offset;
    this.value = value;
    this.#partition = partition;
    this.#batch = batch;
    this.#headersAt = headersAt;
  }

  get origin(): string {
    return `${this.#partition}@${this.offset}`;
  }

  /** With lower-case names. */
  headers(): Record<string, string | undefined> {
    const cursor = new Cursor(this.#batch, this.#headersAt);
    const entries: [string, string | undefined][] = [];
    for (let left = cursor.varint(); left > 0; left--) {
      entries.push([String(cursor.field()).toLowerCase(), cursor.field()?.toString()]);
    }
    return Object.fromEntries(entries);
  }
}

/** The whole batches in a fetch, still compressed. */
export function batchesIn({ bytes, aborted }: Pick<FetchedPartition, "bytes" | "aborted">): RecordBatch[] {
  const batches: RecordBatch[] = [];
  let unfinished = aborted;
  for (let at = 0; at + AT.magic < bytes.length; ) {
    const end = at + AT.counted + bytes.readUInt32BE(at + AT.length);
    if (end > bytes.length) break;
    const firstOffset = Number(bytes.readBigInt64BE(at));
    const current = bytes[at + AT.magic] === 2;
    const attributes = current ? bytes.readInt16BE(at + AT.attributes) : 0;
    const producer = attributes & TRANSACTIONAL ? String(bytes.readBigInt64BE(at + AT.producer)) : undefined;
    const abort = unfinished.find((one) => one.producerId === producer && one.firstOffset <= firstOffset);
    if (abort && attributes & CONTROL) unfinished = unfinished.filter((one) => one !== abort);
    batches.push({
      firstOffset,
      nextOffset: firstOffset + (current ? bytes.readInt32BE(at + AT.lastDelta) : 0) + 1,
      bytes: abort || attributes & CONTROL ? undefined : bytes.subarray(at, end),
    });
    at = end;
  }
  return batches;
}

/** Inflates one batch. `partition` is `topic/number`. The size is what its records keep in memory. */
export function unpack(batch: Buffer, partition: string): { records: KafkaRecord[]; size: number } {
  if (batch[AT.magic] !== 2) throw new Error("the record is in a format older than Kafka 0.11");
  const firstOffset = Number(batch.readBigInt64BE(0));
  const bytes = inflate(batch.readInt16BE(AT.attributes) & CODEC_MASK, batch.subarray(AT.records));
  const cursor = new Cursor(bytes, 0);
  const records: KafkaRecord[] = [];
  for (let left = batch.readInt32BE(AT.count); left > 0; left--) {
    const length = cursor.varint();
    const end = cursor.at + length;
    if (length <= 0 || end > bytes.length) throw new Error("the record batch is cut short");
    cursor.at++; // attributes
    cursor.varint(); // timestamp
    const offset = firstOffset + cursor.varint();
    cursor.skipField(); // key
    const value = cursor.field();
    records.push(new KafkaRecord(partition, offset, value, bytes, cursor.at));
    cursor.at = end;
  }
  return { records, size: bytes.length };
}
