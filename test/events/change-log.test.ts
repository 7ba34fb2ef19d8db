import avro from "avsc";
import { expect, it } from "vitest";
import { changeLogDecoder } from "../../src/events/kafka/change-log.ts";
import type { KafkaRecord } from "../../src/events/kafka/record.ts";
import { emptyBatch } from "../../src/events/progress.ts";
import { changeLogSchema } from "../../src/sandbox/gms/avro.ts";
import { changeRecord } from "./rig.ts";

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
