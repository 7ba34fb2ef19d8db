import { createRequire } from "node:module";
import { gzipSync } from "node:zlib";
import avro from "avsc";
import fc from "fast-check";
import { expect, it } from "vitest";
import { changeLogDecoder } from "../../src/events/kafka/change-log.ts";
import { inflate, MAX_INFLATED_BYTES } from "../../src/events/kafka/compression.ts";
import { batchesIn, type KafkaRecord, unpack } from "../../src/events/kafka/records.ts";
import { emptyBatch } from "../../src/events/progress.ts";
import { changeLogSchema } from "../../src/sandbox/gms/avro.ts";
import { changeRecord } from "./rig.ts";

const require = createRequire(import.meta.url);
const { RecordBatch } = require("kafkajs/src/protocol/recordBatch/v0");
const encodeRecord = require("kafkajs/src/protocol/recordBatch/record/v0");

const bytes = fc.uint8Array({ maxLength: 300, size: "max" }).map((array) => Buffer.from(array));
const message = fc.record({
  key: fc.option(bytes),
  value: fc.option(bytes),
  timestampDelta: fc.integer({ min: -(2 ** 42), max: 2 ** 42 }),
  headers: fc.dictionary(fc.stringMatching(/^ce_[a-z]{1,5}$/), fc.string()),
});

it("reads what kafkajs encodes, and leaves a cut batch for the next fetch", async () => {
  const batch = fc.array(message, { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(batch, fc.nat(2 ** 30), fc.nat(), async (messages, firstOffset, cut) => {
      const records = messages.map((one, offsetDelta) => encodeRecord({ ...one, offsetDelta }));
      const { buffer } = await RecordBatch({ firstOffset, lastOffsetDelta: records.length - 1, records });
      const found = batchesIn({ bytes: Buffer.concat([buffer, buffer.subarray(0, cut % buffer.length)]), aborted: [] });
      expect(found.map(({ nextOffset }) => nextOffset)).toEqual([firstOffset + messages.length]);
      expect(unpack(found[0].bytes, "t/0").records.map((one) => [one.origin, one.value, one.headers()])).toEqual(
        messages.map(({ value, headers }, index) => [`t/0@${firstOffset + index}`, value, headers]),
      );
    }),
  );
});

it("refuses a batch that inflates past the limit", () => {
  expect(() => inflate(1, gzipSync(Buffer.alloc(MAX_INFLATED_BYTES + 1), { level: 1 }))).toThrow(/larger than/);
});

async function decoderFor(schema) {
  const decode = changeLogDecoder({ schema: async () => avro.Type.forSchema(schema) }, { wants: () => true });
  await decode({ value: changeRecord("a") } as KafkaRecord, emptyBatch())();
  return (value) => {
    const batch = emptyBatch();
    decode({ value } as KafkaRecord, batch);
    return batch.changes[0];
  };
}

it("gives a whole aspect or an error, wherever a record is cut", async () => {
  const decode = await decoderFor(changeLogSchema(19));
  const whole = changeRecord("a", { aspect: { removed: true } });
  const aspectEnd = whole.indexOf("application/json") + "application/json".length;
  for (let length = 0; length < aspectEnd; length++) expect(() => decode(whole.subarray(0, length))).toThrow();
  expect(decode(whole.subarray(0, aspectEnd)).aspect()).toEqual({ removed: true });
});

it("gives no aspect for a deletion, though change-data-capture sends the old one", async () => {
  const decode = await decoderFor(changeLogSchema(19));
  expect(decode(changeRecord("a", { changeType: "DELETE" })).aspect()).toBeUndefined();
});

it("names a schema that is not the change log's", async () => {
  const decode = await decoderFor({
    type: "record",
    name: "PlatformEvent",
    fields: [{ name: "name", type: "string" }],
  });
  expect(() => decode(changeRecord("a"))).toThrow("schema 19 is not DataHub's change log");
});
