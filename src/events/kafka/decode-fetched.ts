import type { Batch as Fetched } from "kafkajs";
import type { Batch } from "../event.ts";
import { unreadable } from "../input.ts";
import { emptyBatch } from "../progress.ts";
import { type Decode, KafkaRecord } from "./record.ts";
import { recordsIn } from "./record-batch.ts";

/** A small fetch can inflate to any size. Once this much is read, the rest of it is left to be fetched again. */
const BUDGET_BYTES = 32 * 1024 * 1024;
/** Decoding this much takes about two milliseconds, and a whole fetch about forty. */
const SLICE_BYTES = 1024 * 1024;

export interface Decoding {
  decode: Decode;
  /** Whether a dead letter keeps the first bytes of its record. A change-log record may hold a memory's text. */
  keepsSamples?: boolean;
}

export interface Decoded {
  batch: Batch;
  /** Records read, relevant or not. */
  count: number;
  lastOffset: string;
}

/**
 * Decodes one partition's share of a fetch. It yields each step that must succeed first, such as fetching a schema, and
 * "pause" between slices, so that the thread can do other work.
 */
export function* decodeFetched(
  fetched: Fetched,
  { decode, keepsSamples }: Decoding,
): Generator<(() => Promise<void>) | "pause", Decoded> {
  const partition = `${fetched.topic}/${fetched.partition}`;
  // The broker sends whole record batches, so the first may begin before the offset that was asked for.
  const from = Number((fetched as Fetched & { fetchedOffset: string }).fetchedOffset);
  const batch = emptyBatch();
  let [count, spent, pausedAt] = [0, 0, 0];
  const reject = (origin: string, error: unknown, bytes: Buffer | null): void =>
    void batch.unreadable.push(unreadable(origin, error, keepsSamples ? bytes : null));
  const add = (record: KafkaRecord): ReturnType<Decode> => {
    try {
      return decode(record, batch);
    } catch (error) {
      return void reject(record.origin, error, record.value);
    }
  };

  for (const message of fetched.messages) {
    if (spent - pausedAt >= SLICE_BYTES) {
      pausedAt = spent;
      yield "pause";
    }
    const records = recordsIn(message);
    let offsets: number[] = [];
    try {
      offsets = records.read().map(({ offset }) => Number(offset));
    } catch (error) {
      reject(`${partition}@${records.firstOffset}`, error, records.bytes);
      count++;
    }
    for (const [index, offset] of offsets.entries()) {
      if (offset < from) continue;
      const record = new KafkaRecord(partition, records, index);
      for (let step = add(record); step; step = add(record)) yield step;
      count++;
    }
    spent += records.cost;
    if (spent >= BUDGET_BYTES) return { batch, count, lastOffset: message.offset };
  }
  return { batch, count, lastOffset: fetched.lastOffset() };
}
