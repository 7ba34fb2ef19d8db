import { SchemaRegistry } from "@kafkajs/confluent-schema-registry";
import avro from "avsc";
import { Kafka, logLevel } from "kafkajs";
import { describe, expect, it, onTestFinished } from "vitest";
import { hasKafka, startKafka } from "../support/services/kafka.ts";
import { entityPath, entry, ORDERS, ROOT, rig, table } from "./rig.ts";

const TOPIC = "MetadataChangeLog_Versioned_v1";
const described = (description, urn = ORDERS) => entry(urn, "datasetProperties", { description });
const aspectIn = (union) => JSON.parse(Buffer.from(Object.values(union)[0].value, "latin1").toString());

describe.each(["1.5", "1.6"])("the change log in %s", (mode) => {
  it("has nothing for loaded files, and one event for a batch's writes to one aspect", async () => {
    const gms = await rig({ mode, proposals: [described("old")] });
    await gms.write([described("between"), described("café ☃")], { headers: { "X-DataHub-Actor": ROOT } });
    expect(await gms.logLength()).toBe(1);
    const [event] = await gms.events(1);
    expect(event.entityUrn).toEqual({ string: ORDERS });
    expect([event.previousAspectValue, event.aspect].map(aspectIn)).toEqual([
      { description: "old" },
      { description: "café ☃" },
    ]);
    expect(Object.values(event.created)[0].actor).toBe(ROOT);
  });

  it("has one event for a hard delete, on the key", async () => {
    const gms = await rig({ mode, proposals: [described("x")] });
    await gms.call("DELETE", entityPath(ORDERS));
    expect((await gms.call("DELETE", entityPath(ORDERS))).status).toBe(200);
    expect(await gms.logLength()).toBe(1);
    expect(await gms.events(1)).toMatchObject([
      { changeType: "DELETE", aspectName: { string: "datasetKey" }, aspect: null },
    ]);
  });

  it("starts a poll at the end, refuses a timeout of zero, and waits to fill its limit", async () => {
    const gms = await rig({ mode, proposals: [described("0")] });
    gms.ingest([described("missed")]);
    const { offsetId } = (await gms.poll({ limit: 0 })).body;
    gms.ingest([described("1")]);
    expect((await gms.poll({ offsetId, pollTimeoutSeconds: 0 })).status).toBe(429);
    const waiting = gms.poll({ offsetId, limit: 2, pollTimeoutSeconds: 10 });
    await expect.poll(() => gms.requests["GET /openapi/v1/events/poll"], { timeout: 10_000 }).toBe(3);
    gms.ingest([described("2")]);
    const { events } = (await waiting).body;
    expect(events.map(({ value }) => aspectIn(JSON.parse(value).aspect).description)).toEqual(["1", "2"]);
  });

  it("refuses a sixth poll at once, a bad topic and a bad offset", async () => {
    const gms = await rig({ mode, proposals: [described("0")] });
    const five = Array.from({ length: 5 }, () => gms.poll({ limit: 1, pollTimeoutSeconds: 10 }));
    await expect.poll(() => gms.requests["GET /openapi/v1/events/poll"], { timeout: 10_000 }).toBe(5);
    expect((await gms.poll({ pollTimeoutSeconds: 0 })).status).toBe(429);
    gms.ingest([described("1")]);
    await Promise.all(five);
    expect((await gms.poll({}, "Renamed_v1")).status).toBe(500);
    expect((await gms.poll({ offsetId: "nonsense" })).status).toBe(500);
  });

  it("serves two layouts under six ids, without a token", async () => {
    const gms = await rig({ mode, token: "secret" });
    const get = (id) => gms.call("GET", `/schema-registry/api/schemas/ids/${id}`);
    const isCurrent = async (id) =>
      JSON.stringify(avro.Type.forSchema(JSON.parse((await get(id)).body.schema))).includes("aspectModified");
    expect(await Promise.all([2, 3, 11, 12, 18, 19].map(isCurrent))).toEqual([false, false, false, false, true, true]);
    expect(await get(99)).toMatchObject({ status: 404, body: "" });
  });
});

it.skipIf(!hasKafka())(
  "produces every change to Kafka in order, across a broker's crash",
  async () => {
    const broker = await startKafka();
    onTestFinished(() => broker.stop());
    const urns = [..."abcdef"].map(table);
    const gms = await rig({ kafka: broker.brokers, proposals: urns.map((urn) => described("0", urn)) });
    const round = (n) => gms.ingest(urns.map((urn) => described(`${n}`, urn)));
    round(1);
    await gms.settle();
    await broker.down();
    round(2);
    round(3);
    await broker.up();
    await gms.settle();

    const registry = new SchemaRegistry({ host: `${gms.url}/schema-registry/api/` });
    const consumer = new Kafka({ brokers: broker.brokers, logLevel: logLevel.NOTHING }).consumer({
      groupId: "test",
      maxWaitTimeInMs: 100,
    });
    onTestFinished(() => consumer.disconnect());
    const seen = {};
    const partitions = new Set();
    await consumer.subscribe({ topic: TOPIC, fromBeginning: true });
    await consumer.run({
      async eachMessage({ partition, message }) {
        const { aspect } = await registry.decode(message.value);
        partitions.add(partition);
        seen[message.key] = (seen[message.key] ?? "") + JSON.parse(aspect.value).description;
      },
    });
    await expect.poll(() => seen, { timeout: 30_000 }).toEqual(Object.fromEntries(urns.map((urn) => [urn, "123"])));
    expect(partitions.size).toBeGreaterThan(1);
  },
  180_000,
);
