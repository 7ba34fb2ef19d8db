// The three faults of kafkajs that no option avoids. package.json pins the exact version that these patches rely on.
import { createRequire } from "node:module";
import type { KafkaMessage } from "kafkajs";
import { fetchBudget } from "./compression.ts";

const require = createRequire(import.meta.url);

// 1. With no request pending, kafkajs sets this timer again for ever, with a negative delay. That is a thousand wake-ups
// a second for each connection, and a TimeoutNegativeWarning on newer versions of Node.

const requestQueue = require("kafkajs/src/network/requestQueue").prototype;
const scheduleCheck = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) scheduleCheck.call(this);
};

// 2. If the set of brokers changes while a consumer is stopping, kafkajs starts new fetchers that nothing stops. Their
// fetches return at once, without I/O, so the whole process freezes.

const runner = require("kafkajs/src/consumer/runner").prototype;
const fetchFromNode = runner.fetch;
runner.fetch = function (this: { running: boolean; fetchManager: { stop(): Promise<void> } }, node: number): unknown {
  if (!this.running) void this.fetchManager.stop();
  return fetchFromNode.call(this, node);
};

// 3. One record batch that kafkajs cannot decode fails the whole fetch, every time. The error names no partition or
// offset, and a codec is told neither, so there is no public way to skip the batch.

/** kafkajs passes a batch's records as the arguments of one call, which overflows the stack at about 120,000. */
export const MAX_BATCH_RECORDS = 100_000;
/** Roughly the memory that a decoded record takes, apart from its bytes. */
const RECORD_OVERHEAD_BYTES = 1024;
/** Positions in a batch's header: https://kafka.apache.org/documentation/#recordbatch */
const HEADER = { length: 8, afterLength: 12, lastOffsetDelta: 23, recordCount: 57 };

/** The one message that takes the place of a batch that cannot be decoded. It has the batch's last offset. */
export type BatchPlaceholder = KafkaMessage & { failure?: { firstOffset: string; error: unknown; bytes: Buffer } };

const { KafkaJSPartialMessageError } = require("kafkajs/src/errors");
const decoderPath = require.resolve("kafkajs/src/protocol/recordBatch/v0/decoder");
const decodeBatch = require(decoderPath);

(require.cache[decoderPath] as NodeJS.Module).exports = async (input: { buffer: Buffer; offset: number }) => {
  const start = input.offset;
  const end = start + HEADER.afterLength + input.buffer.readInt32BE(start + HEADER.length);
  // On this error kafkajs keeps the batches that it has decoded, and fetches the rest again.
  if (end > input.buffer.length || fetchBudget.isSpent())
    throw new KafkaJSPartialMessageError("left for the next fetch");
  const bytes = input.buffer.subarray(start, end);
  try {
    const count = bytes.readInt32BE(HEADER.recordCount);
    if (count > MAX_BATCH_RECORDS) throw new Error(`the batch holds more than ${MAX_BATCH_RECORDS} records`);
    fetchBudget.spend(count * RECORD_OVERHEAD_BYTES);
    // Compaction can empty a batch, and kafkajs moves past a batch only if it has a record.
    return count > 0 ? await decodeBatch(input) : replaceBatch({ isControlRecord: true });
  } catch (error) {
    return replaceBatch({ failure: { firstOffset: String(bytes.readBigInt64BE(0)), error, bytes } });
  }

  function replaceBatch(fields: object): object {
    input.offset = end;
    const offset = String(bytes.readBigInt64BE(0) + BigInt(bytes.readInt32BE(HEADER.lastOffsetDelta)));
    return { records: [{ offset, value: null, batchContext: {}, ...fields }] };
  }
};
