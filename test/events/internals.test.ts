import { createRequire } from "node:module";
import { setImmediate as nextTurn } from "node:timers/promises";
import { range } from "es-toolkit";
import kafkajs from "kafkajs";
import { beforeAll, describe, expect, it } from "vitest";
import { registerCodecs } from "../../src/events/kafka/compression.ts";
import { decodeFetched } from "../../src/events/kafka/decode-fetched.ts";
import "../../src/events/kafka/internals.ts";
import { MAX_BATCH_RECORDS } from "../../src/events/kafka/record-batch.ts";

const require = createRequire(import.meta.url);
const Decoder = require("kafkajs/src/protocol/decoder");
const decodeMessages = require("kafkajs/src/protocol/requests/fetch/v4/decodeMessages");
const { RecordBatch } = require("kafkajs/src/protocol/recordBatch/v0");
const Batch = require("kafkajs/src/consumer/batch");
const Runner = require("kafkajs/src/consumer/runner");
const encodeRecord = require("kafkajs/src/protocol/recordBatch/record/v0");

async function batch(firstOffset, values, options = {}) {
  const records = values.map((value, offsetDelta) => encodeRecord({ value, offsetDelta }));
  return (await RecordBatch({ firstOffset, lastOffsetDelta: values.length - 1, records, ...options })).buffer;
}

/** Decodes one partition's share of a fetch as the consumer does, and keeps the records. */
async function read(batches, { from = "0", abortedTransactions = [] } = {}) {
  const bytes = Buffer.concat([Buffer.alloc(4), ...batches]);
  bytes.writeInt32BE(bytes.length - 4);
  const messages = await decodeMessages(new Decoder(bytes));
  const fetched = new Batch("t", from, { partition: 0, highWatermark: "1000000", messages, abortedTransactions });
  const records = [];
  const decoding = decodeFetched(fetched, { decode: (record) => void records.push(record) });
  const pauses = [];
  let step = decoding.next();
  for (; !step.done; step = decoding.next()) pauses.push(records.length);
  return { ...step.value, records, pauses, offsets: records.map(({ origin }) => Number(origin.split("@")[1])) };
}

const gzip = { compression: kafkajs.CompressionTypes.GZIP };

describe("kafkajs's decoder, as patched", () => {
  beforeAll(registerCodecs);

  it("pauses after each megabyte, between batches, and loses no record by it", async () => {
    const batches = await Promise.all(range(5).map((n) => batch(2 * n, ["a".repeat(300_000), "b".repeat(300_000)])));
    expect(await read(batches)).toMatchObject({ pauses: [4, 8], offsets: range(10), count: 10, lastOffset: "9" });
  });

  it("leaves a batch for the next fetch, wherever it is cut", async () => {
    const [whole, cut] = [await batch(0, ["a", "b"]), await batch(2, ["c"])];
    for (const length of range(cut.length))
      expect(await read([whole, cut.subarray(0, length)])).toMatchObject({ offsets: [0, 1], lastOffset: "1" });
  });

  it("skips the records before the offset that was asked for", async () => {
    const batches = [await batch(0, ["a", "b", "c"], gzip), await batch(3, ["d"])];
    expect(await read(batches, { from: "2" })).toMatchObject({ offsets: [2, 3], count: 2, lastOffset: "3" });
  });

  it("gives a record's value after later batches have been read, in any order", async () => {
    const { records } = await read([await batch(0, ["a", "b"], gzip), await batch(2, ["c"], gzip)]);
    expect([0, 2, 1].map((index) => String(records[index].value))).toEqual(["a", "c", "b"]);
  });

  it("sets a corrupt batch aside, and reads its neighbours", async () => {
    const corrupt = (await batch(1, ["b", "c"])).fill(0xff, 61);
    expect(await read([await batch(0, ["a"]), corrupt, await batch(3, ["d"])])).toMatchObject({
      offsets: [0, 3],
      batch: { unreadable: [{ origin: "t/0@1" }] },
    });
  });

  it("reads a batch with as many records as the limit allows, and refuses one more", async () => {
    const full = await batch(0, Array(MAX_BATCH_RECORDS).fill(""));
    expect((await read([full])).count).toBe(MAX_BATCH_RECORDS);
    full.writeInt32BE(MAX_BATCH_RECORDS + 1, 57);
    expect((await read([full])).batch.unreadable[0].cause).toMatch(/more than 100000 records/);
  });

  it("inflates only so much in one fetch, however many batches it holds", async () => {
    const batches = await Promise.all(range(4).map((offset) => batch(offset, [Buffer.alloc(17 * 2 ** 20)], gzip)));
    expect(await read(batches)).toMatchObject({ offsets: [0, 1], lastOffset: "1" });
    expect(await read(batches.slice(2), { from: "2" })).toMatchObject({ offsets: [2, 3], lastOffset: "3" });
  });

  it("moves past a batch that compaction has emptied", async () => {
    const emptied = await batch(5, [], { lastOffsetDelta: 2 });
    expect(await read([emptied], { from: "5" })).toMatchObject({ offsets: [], lastOffset: "7" });
  });

  it("drops the records of aborted transactions that were all open when the fetch began", async () => {
    const from = (producerId, offset) => batch(offset, ["x", "y"], { transactional: true, producerId });
    const batches = [await from(3, 10), await from(4, 12), await from(1, 14)];
    const abortedTransactions = ["1", "2", "3"].map((producerId) => ({ producerId, firstOffset: producerId }));
    expect(await read(batches, { from: "10", abortedTransactions })).toMatchObject({
      offsets: [12, 13],
      lastOffset: "15",
    });
  });
});

describe("kafkajs's consumer, as patched", () => {
  it("stops, although a broker goes at the same moment", async () => {
    let [brokers, asked] = [[1, 2], 0];
    const answers = new Map();
    const consumerGroup = {
      connect() {},
      joinAndSync() {},
      leave() {},
      heartbeat() {},
      // Without this bound, the fault would freeze the test run.
      getNodeIds: () => (++asked > 1000 ? expect.unreachable() : brokers),
      fetch: (broker) => new Promise((resolve) => answers.set(broker, () => resolve([]))),
    };
    const logger = new kafkajs.Kafka({ brokers: [], logLevel: kafkajs.logLevel.NOTHING }).logger();
    const runner = new Runner({ logger, consumerGroup, instrumentationEmitter: { emit() {} }, onCrash() {} });
    await runner.start();
    brokers = [1];
    answers.get(1)();
    await nextTurn();
    const stopped = runner.stop();
    answers.get(2)();
    await stopped;
    expect(asked).toBeLessThan(10);
  });
});
