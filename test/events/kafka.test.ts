import { createHook } from "node:async_hooks";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "es-toolkit";
import getPort from "get-port";
import kafkajs from "kafkajs";
import { describe, expect, it, onTestFinished } from "vitest";
import { MAX_INFLATED_BYTES } from "../../src/events/kafka/compression.ts";
import { startKafkaSource } from "../../src/events/kafka.ts";
import { hasKafka } from "../support/services/kafka.ts";
import { kafkaRig } from "./kafka-rig.ts";
import { changeRecord, eventually, log, MODEL, POINT, RecordingIntake, relay, table } from "./rig.ts";

const records = (names, options?) => names.map((name) => changeRecord(name, options));

describe.skipIf(!hasKafka())("the Kafka source", () => {
  const rig = kafkaRig();

  it("starts a new group at the end, asks for a full check, and resumes where it stopped", async () => {
    const { send, start, topics } = await rig.freshTopics();
    await send(records(["history"]), 0);
    const first = await start();
    expect(first.intake.missed).toBe(1);
    await send([changeRecord("trips", { aspect: { note: "café ☕" } })], 0);
    await eventually(() => expect(first.intake.urns).toEqual([table("trips")]));
    const [change] = first.intake.changes;
    expect(change).toMatchObject({ entityType: "dataset", aspectName: "status", changeType: "UPSERT" });
    expect([change.origin, change.aspect()]).toEqual([`${topics.changes}/0@1`, { note: "café ☕" }]);
    await first.source.stop();

    await send(records(["a", "b", "c"]));
    const { intake } = await start();
    await eventually(() => expect(intake.urns.sort()).toEqual(["a", "b", "c"].map(table)));
    expect(intake.missed).toBe(0);
  });

  it("resumes inside a stored batch without repeating its earlier records", async () => {
    const { send, start, admin, group, topics } = await rig.freshTopics(1);
    await send(records(["a", "b", "c"]));
    const partitions = [{ partition: 0, offset: "2" }];
    await admin((client) => client.setOffsets({ groupId: group, topic: topics.changes, partitions }));
    const { intake } = await start();
    await eventually(() => expect(intake.urns).toEqual([table("c")]));
  });

  it("advances offsets, with no lag, when nothing is relevant", async () => {
    const { send, start, committed } = await rig.freshTopics();
    const { source, intake } = await start();
    intake.refuses = () => true;
    await send(records(range(500), { aspectName: "browsePathsV2" }));
    await eventually(() => expect(source.health()).toMatchObject({ ready: true, consumed: 500, lag: 0 }));
    expect([await committed(), intake.refused]).toEqual([500, []]);
  });

  it("sets unreadable records aside with their place and cause, and carries on", async () => {
    const { send, start, topics } = await rig.freshTopics(1);
    const { intake } = await start();
    const whole = changeRecord("cut", { aspect: { text: "x".repeat(200) } });
    const bad = [
      [Buffer.from("{}"), /not Confluent-framed/],
      [whole.subarray(0, 20), /truncated/],
      [whole.subarray(0, 200), /truncated/],
      [changeRecord("t", { id: 777 }), /no schema with id 777/],
      [Buffer.concat([Buffer.from([3, 0]), randomBytes(40)]), /AWS Glue.*not supported/],
      [null, /tombstone/],
      [changeRecord("nul\0"), /no entity URN/],
    ];
    await send([...bad.map(([value]) => value), changeRecord("good")]);
    await eventually(() => expect(intake.urns).toEqual([table("good")]));
    expect(intake.unreadable).toEqual(
      bad.map(([, cause], offset) => ({
        origin: `${topics.changes}/0@${offset}`,
        cause: expect.stringMatching(cause),
        sample: "",
      })),
    );
  });

  it("reads a batch of CloudEvents from one record", async () => {
    const { start, create, sendMetrics, topics } = await rig.freshTopics();
    await create(topics.metrics);
    const { intake } = await start();
    const events = ["a", "b"].map((id) => ({ specversion: "1.0", id, source: "monitor", data: POINT }));
    const headers = { "content-type": "application/cloudevents-batch+json" };
    await sendMetrics([{ value: JSON.stringify([...events, 7]), headers }, { value: "not a point" }]);
    await eventually(() => expect([intake.metrics.length, intake.unreadable.length]).toEqual([2, 2]));
    expect(intake.unreadable.map(({ origin, sample }) => [origin, atob(sample)])).toEqual([
      [`${topics.metrics}/0@0[2]`, "7"],
      [`${topics.metrics}/0@1`, "not a point"],
    ]);
  });

  it("reads a 5 MB record", async () => {
    const { send, start } = await rig.freshTopics();
    const { intake } = await start();
    const text = randomBytes(2_600_000).toString("hex");
    await send([changeRecord("wide", { aspect: { text } })]);
    await eventually(() => expect(intake.urns).toEqual([table("wide")]));
    expect((intake.changes[0].aspect() as { text: string }).text === text).toBe(true);
  });

  it.each([503, 404])("waits out a registry that answers %i to everything", async (status) => {
    const { send, start, committed } = await rig.freshTopics();
    let down = false;
    const url = `${await relay(rig.sandbox.url, () => down && status)}/schema-registry/api/`;
    const { source, intake } = await start({ schema_registry: { url } });
    down = true;
    await send(records(["a"]));
    await eventually(() =>
      expect(source.health()).toMatchObject({ ready: false, problem: expect.stringMatching(/schema registry/) }),
    );
    expect(await committed()).toBe(0);
    down = false;
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
    expect(intake.unreadable).toEqual([]);
  });

  it("commits nothing, reads no further and stays in its group while the intake refuses; metrics pass", async () => {
    const { send, sendMetrics, start, committed, admin, group } = await rig.freshTopics(1);
    const { source, intake } = await start();
    const members = async () => (await admin((client) => client.describeGroups([group]))).groups[0].members;
    const [member] = await members();
    let decoded = 0;
    intake.wants = () => ++decoded > 0;
    intake.refuses = (batch) => batch.changes.length > 0;
    const aspect = { text: "x".repeat(10_000) };
    for (const page of range(10)) await send(records(range(page * 150, page * 150 + 150), { aspect }));
    await sendMetrics([{ value: JSON.stringify(POINT) }]);
    await eventually(() => expect(intake.metrics).toHaveLength(1));
    await sleep(4000); // longer than the session
    expect(source.health()).toMatchObject({ ready: false, problem: "the ledger is down" });
    await eventually(() => expect(source.health().lag).toBe(1500));
    expect([await committed(), new Set(intake.refused).size, await members()]).toEqual([0, 1, [member]]);
    expect(decoded).toBeLessThanOrEqual(300);
    intake.refuses = () => false;
    await eventually(() => expect(source.health()).toMatchObject({ ready: true, lag: 0, consumed: 1501 }));
    expect(intake.urns).toEqual(range(1500).map(table));
  });

  it("reports offsets that fell out of retention, and reads what is left", async () => {
    const { send, start, admin, topics } = await rig.freshTopics(1);
    await (await start()).source.stop();
    await send(records(["lost"]));
    await send(records(["kept"]));
    const partitions = [{ partition: 0, offset: "1" }];
    await admin(async (client) => {
      await client.fetchTopicOffsets(topics.changes);
      await client.deleteTopicRecords({ topic: topics.changes, partitions });
    });
    const { intake } = await start();
    await eventually(() => expect(intake.urns).toEqual([table("kept")]));
    expect(intake.missed).toBe(1);
  });

  it("reports offsets that fall out of retention while it runs, though no record is left to read", async () => {
    const { send, start, admin, topics, committed } = await rig.freshTopics(1);
    const { source, intake } = await start();
    let decoded = 0;
    intake.wants = () => ++decoded > 0;
    intake.refuses = () => true;
    // One batch is being handed over and the next is waiting, so the third is not fetched.
    for (const count of [1, 2]) {
      await send(records([count]));
      await eventually(() => expect(decoded).toBe(count));
    }
    await send(records(["lost"]));
    await admin(async (client) => {
      await client.fetchTopicOffsets(topics.changes);
      await client.deleteTopicRecords({ topic: topics.changes, partitions: [{ partition: 0, offset: "3" }] });
    });
    intake.refuses = () => false;
    await eventually(async () => expect([intake.missed, await committed()]).toEqual([2, 3]));
    await send(records(["later"]));
    await eventually(() => expect(intake.urns).toEqual([1, 2, "later"].map(table)));
    await eventually(() => expect(source.health()).toMatchObject({ ready: true, lag: 0 }));
  });

  it("makes one dead letter of a batch that inflates past the limit, and reads the batches around it", async () => {
    const { send, produce, start, topics, committed } = await rig.freshTopics(1);
    await (await start()).source.stop();
    const messages = [Buffer.alloc(MAX_INFLATED_BYTES), changeRecord("inside")].map((value) => ({ value }));
    await send(records(["before"]));
    await produce((to) => to.send({ topic: topics.changes, messages, compression: kafkajs.CompressionTypes.GZIP }));
    await send(records(["after"]));
    const { intake } = await start();
    await eventually(async () => expect(await committed()).toBe(4));
    expect(intake.urns).toEqual(["before", "after"].map(table));
    expect(intake.unreadable).toEqual([
      { origin: `${topics.changes}/0@1`, cause: expect.stringMatching(/67108864 bytes/), sample: "" },
    ]);
  });

  it("loses nothing when a replica joins while the intake refuses", async () => {
    const { send, start, committed } = await rig.freshTopics(2);
    const first = await start();
    first.intake.refuses = () => true;
    for (const name of range(6)) await send(records([name]), name % 2);
    await eventually(() => expect(first.intake.refused).not.toEqual([]));
    const second = await start();
    await eventually(() => expect(second.intake.urns).toHaveLength(3));
    first.intake.refuses = () => false;
    await eventually(async () => expect(await committed()).toBe(6));
    expect(new Set([...first.intake.urns, ...second.intake.urns])).toEqual(new Set(range(6).map(table)));
  });

  it("creates the metric topic and reads plain JSON and both kinds of CloudEvent", async () => {
    const { sendMetrics, start, admin, topics } = await rig.freshTopics();
    const { intake } = await start();
    await eventually(async () => expect(await admin((client) => client.listTopics())).toContain(topics.metrics));
    const event = { specversion: "1.0", id: "7", source: "monitor", type: "metric", data: POINT };
    await sendMetrics([
      { value: JSON.stringify(POINT) },
      { value: JSON.stringify({ ...POINT, value: "high" }) },
      { value: JSON.stringify(event), headers: { "Content-Type": "application/cloudevents+json" } },
      { value: JSON.stringify(POINT), headers: { ce_id: "7", ce_source: "monitor" } },
    ]);
    await eventually(() => expect(intake.metrics).toHaveLength(3));
    expect(intake.metrics[0]).toMatchObject({ modelUrn: MODEL, value: 0.2 });
    expect(intake.metrics.map(({ eventId }) => eventId)).toEqual([undefined, '["monitor","7"]', '["monitor","7"]']);
    expect(intake.unreadable).toMatchObject([{ origin: `${topics.metrics}/0@1`, cause: "value: use a finite number" }]);
  });

  it("skips aborted transactions and their markers", async () => {
    const { produce, start, topics, group, committed } = await rig.freshTopics(1);
    const { intake } = await start();
    const transact = async (producer) => {
      for (const [index, outcome] of ["commit", "abort", "commit"].entries()) {
        const transaction = await producer.transaction();
        await transaction.send({ topic: topics.changes, messages: [{ value: changeRecord(index) }] });
        await transaction[outcome]();
      }
    };
    await produce(transact, { transactionalId: group, idempotent: true, maxInFlightRequests: 1 });
    await eventually(async () => expect(await committed()).toBe(6));
    expect([intake.urns, intake.unreadable]).toEqual([[table(0), table(2)], []]);
  });

  it("does not spin timers while idle", async () => {
    await (await rig.freshTopics()).start();
    await sleep(1000);
    let timers = 0;
    const hook = createHook({ init: (_, type) => void (type === "Timeout" && timers++) }).enable();
    await sleep(500);
    hook.disable();
    expect(timers).toBeLessThan(100);
  });

  it("names a missing topic or an unreachable broker in one line", async () => {
    const { config } = await rig.freshTopics();
    const start = (kafka) => startKafkaSource(config(kafka), new RecordingIntake(), log);
    await expect(start({ topics: { changes: "Nope_v1" } })).rejects.toThrow(/^[^\n]*has no topic Nope_v1[^\n]*$/);
    const brokers = [`127.0.0.1:${await getPort()}`];
    await expect(start({ brokers })).rejects.toThrow(/^cannot use Kafka at 127.0.0.1:\d+ \(.*ECONNREFUSED[^\n]*$/);
  });

  it("shares partitions between replicas, and a spare one is ready too", async () => {
    const { send, start } = await rig.freshTopics(2);
    const replicas = [await start(), await start(), await start()];
    for (const partition of [0, 1]) await send(records([partition]), partition);
    await eventually(() => expect(replicas.map(({ intake }) => intake.urns.length).sort()).toEqual([0, 1, 1]));
    expect(replicas.map(({ source }) => source.health().ready)).toEqual([true, true, true]);
  });

  it("leaves its group when it stops, so that no one waits for its session to end", async () => {
    const { start, admin, group } = await rig.freshTopics();
    await (await start({ session_timeout: "60s" })).source.stop();
    expect((await admin((client) => client.describeGroups([group]))).groups[0].members).toEqual([]);
  });

  it("redelivers what a killed replica had not yet made durable", async () => {
    const { send, start, settings } = await rig.freshTopics();
    const replica = spawn(process.execPath, [
      "--import",
      "tsx",
      "test/events/stuck-replica.ts",
      JSON.stringify(settings()),
    ]);
    onTestFinished(() => void replica.kill("SIGKILL"));
    await once(replica.stdout, "data");
    const offered = once(replica.stdout, "data");
    await send(records(["a"]));
    await offered;
    replica.kill("SIGKILL");
    const { intake } = await start();
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
  });

  it("reports a dead broker, survives kafkajs crashing over it, and loses nothing", { timeout: 120_000 }, async () => {
    const { send, start } = await rig.freshTopics();
    const [{ source, intake }, other] = [await start(), await (await rig.freshTopics()).start()];
    await rig.broker.down();
    await eventually(() =>
      expect(source.health()).toMatchObject({ ready: false, problem: expect.stringMatching(/cannot use Kafka/) }),
    );
    await other.source.stop();
    await rig.broker.up();
    await send(records(["a", "b", "c"]));
    await eventually(() => expect(new Set(intake.urns)).toEqual(new Set(["a", "b", "c"].map(table))));
    await eventually(() => expect(source.health()).toMatchObject({ ready: true, problem: null, lag: 0 }));
    expect(intake.missed).toBe(1);
  });
});
