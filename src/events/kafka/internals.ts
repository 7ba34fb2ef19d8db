// The three faults of kafkajs that no option avoids. package.json pins the exact version that these patches rely on.
import { createRequire } from "node:module";
import { RecordBatch } from "./record-batch.ts";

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

// 3. kafkajs inflates and decodes every record batch of a fetch before it delivers any. That has no bound on memory, and
// collecting it takes longer than all the rest of consuming. One batch that it cannot decode also fails the whole fetch,
// every time, with no partition or offset to skip. So each batch is delivered unread, as one message.

/** More transactions than are ever open at once on one partition. */
const MAX_OPEN_TRANSACTIONS = 100;

const { KafkaJSPartialMessageError } = require("kafkajs/src/errors");
const decoderPath = require.resolve("kafkajs/src/protocol/recordBatch/v0/decoder");
const decodeBatch = require(decoderPath);

(require.cache[decoderPath] as NodeJS.Module).exports = (input: { buffer: Buffer; offset: number }) => {
  const batch = RecordBatch.at(input.buffer, input.offset);
  // On this error kafkajs keeps the batches before this one, and fetches the rest again.
  if (!batch) throw new KafkaJSPartialMessageError("left for the next fetch");
  // kafkajs needs the marker that ends a transaction. It moves past a batch only if that gives it a message.
  if (batch.isControl && batch.count > 0) return decodeBatch(input);
  input.offset += batch.bytes.length;
  const { lastOffset: offset, transactionOf: producerId } = batch;
  const batchContext = { producerId, inTransaction: producerId !== undefined };
  // kafkajs takes note of only one aborted transaction for each message, so it is given others, which it then drops.
  const padding = Array(batchContext.inTransaction ? MAX_OPEN_TRANSACTIONS : 0);
  return {
    records: [...padding.fill({ offset, batchContext, isControlRecord: true }), { offset, batchContext, batch }],
  };
};
