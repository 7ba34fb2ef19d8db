import { readFileSync } from "node:fs";
import { join } from "node:path";
import avro from "avsc";
import { describe, expect, it } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import type { Change } from "../../src/events/event.ts";
import { changeLogDecoder } from "../../src/events/kafka/change-log.ts";
import type { KafkaRecord } from "../../src/events/kafka/record.ts";
import { Registry } from "../../src/events/kafka/registry.ts";
import { emptyBatch } from "../../src/events/progress.ts";
import { changeLogSchema, SCHEMA_IDS } from "../../src/sandbox/gms/avro.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";
import { serve } from "./rig.ts";

interface Recorded {
  file: string;
  entityType: string;
  entityUrn: string;
  aspectName: string;
  changeType: string;
  aspect: object | null;
}

const read = (name: string): Buffer => readFileSync(join(SHARED_DIR, "datahub/recorded/change-log", name));
const recorded = (): Recorded[] => JSON.parse(read("index.json").toString()).records;

/** Decodes every record as the Kafka source does, with schemas from the registry in this GMS. */
async function consume(server: string): Promise<Change[]> {
  const registry = new Registry(parseConfig({ datahub: { server }, kafka: { brokers: ["127.0.0.1:1"] } }));
  const [decode, batch] = [changeLogDecoder(registry, { wants: () => true }), emptyBatch()];
  for (const { file } of recorded()) {
    const record = { value: read(file) } as KafkaRecord;
    for (let lookUp = decode(record, batch); lookUp; lookUp = decode(record, batch)) await lookUp();
  }
  return batch.changes;
}

function expectEveryRecord(changes: Change[]): void {
  expect(changes.length).toBeGreaterThanOrEqual(15);
  expect(changes.map((one) => [one.entityType, one.urn, one.aspectName, one.changeType, one.aspect() ?? null])).toEqual(
    recorded().map((one) => [one.entityType, one.entityUrn, one.aspectName, one.changeType, one.aspect]),
  );
}

describe.skipIf(!hasShared())("change-log records from a real GMS", () => {
  it("are consumed with the schemas that its registry served", async () => {
    const server = await serve(({ url }, response) =>
      response.setHeader("content-type", "application/json").end(read(`schema-${url.split("/").at(-1)}.json`)),
    );
    expectEveryRecord(await consume(server));
  });

  it("are consumed with the sandbox's schemas", async () => {
    const sandbox = await startSandbox();
    expectEveryRecord(await consume(sandbox.url).finally(sandbox.close));
  });

  it.each(SCHEMA_IDS)("have a schema %i that encodes as the sandbox's does", (id) => {
    // Names do not reach the wire, so only the structure is compared.
    const structure = (schema: object): string =>
      JSON.stringify(avro.Type.forSchema(schema as avro.Schema).schema()).replace(/"(?:\w+\.)+(\w+)"/g, '"$1"');
    const real = JSON.parse(JSON.parse(read(`schema-${id}.json`).toString()).schema);
    expect(structure(changeLogSchema(id))).toBe(structure(real));
  });
});
