import { createRequire } from "node:module";
import { setImmediate as nextTurn } from "node:timers/promises";
import { range } from "es-toolkit";
import kafkajs from "kafkajs";
import { beforeEach, describe, expect, it } from "vitest";
import { registerCodecs } from "../../src/events/kafka/compression.ts";
import { MAX_BATCH_RECORDS } from "../../src/events/kafka/internals.ts";

const require = createRequire(import.meta.url);
const Decoder = require("kafkajs/src/protocol/decoder");
const decodeMessages = require("kafkajs/src/protocol/requests/fetch/v4/decodeMessages");
const { RecordBatch } = require("kafkajs/src/protocol/recordBatch/v0");
const Runner = require("kafkajs/src/consumer/runner");
const encodeRecord = require("kafkajs/src/protocol/recordBatch/record/v0");

async function batch(firstOffset, values, options = {}) {
  const records = values.map((value, offsetDelta) => encodeRecord({ value, offsetDelta }));
  return (await RecordBatch({ firstOffset, lastOffsetDelta: values.length - 1, records, ...options })).buffer;
}

/** Decodes one partition's share of a fetch, as kafkajs does. */
function decodeFetched(...batches) {
  const bytes = Buffer.concat([Buffer.alloc(4), ...batches]);
  bytes.writeInt32BE(bytes.length - 4);
  return decodeMessages(new Decoder(bytes));
}

const offsetsOf = (messages) => messages.map(({ offset }) => Number(offset));

describe("kafkajs's decoder, as patched", () => {
  beforeEach(async () => {
    registerCodecs();
    await nextTurn();
  });

  it("leaves a batch for the next fetch, wherever it is cut", async () => {
    const [whole, cut] = [await batch(0, ["a", "b"]), await batch(2, ["c"])];
    for (const length of range(cut.length))
      expect(offsetsOf(await decodeFetched(whole, cut.subarray(0, length)))).toEqual([0, 1]);
  });

  it("puts a placeholder for a corrupt batch between its neighbours", async () => {
    const corrupt = (await batch(1, ["b", "c"])).fill(0xff, 61);
    expect(await decodeFetched(await batch(0, ["a"]), corrupt, await batch(3, ["d"]))).toMatchObject([
      { offset: "0" },
      { offset: "2", failure: { firstOffset: "1", error: expect.any(Error) } },
      { offset: "3", value: Buffer.from("d") },
    ]);
  });

  it("reads a batch with as many records as the limit allows, and refuses one more", async () => {
    const full = await batch(0, Array(MAX_BATCH_RECORDS).fill(""));
    expect((await decodeFetched(full)).length).toBe(MAX_BATCH_RECORDS);
    await nextTurn();
    full.writeInt32BE(MAX_BATCH_RECORDS + 1, 57);
    expect((await decodeFetched(full))[0].failure.error.message).toMatch(/more than 100000 records/);
  });

  it("inflates only so much in one fetch, however many batches it holds", async () => {
    const options = { compression: kafkajs.CompressionTypes.GZIP };
    const batches = await Promise.all(range(4).map((offset) => batch(offset, [Buffer.alloc(9 * 2 ** 20)], options)));
    expect(offsetsOf(await decodeFetched(...batches))).toEqual([0, 1]);
    await nextTurn();
    expect(offsetsOf(await decodeFetched(...batches.slice(2)))).toEqual([2, 3]);
  });

  it("moves past a batch that compaction has emptied", async () => {
    const emptied = await batch(5, [], { lastOffsetDelta: 2 });
    expect(await decodeFetched(emptied)).toMatchObject([{ offset: "7", isControlRecord: true }]);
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
