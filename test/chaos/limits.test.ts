import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { range } from "es-toolkit";
import kafkajs from "kafkajs";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { settingsFor } from "../../src/demo/environment.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { kafkaRig } from "../events/kafka-rig.ts";
import { changeRecord, MODEL, POINT } from "../events/rig.ts";
import { documentInfo, entry, schema, shown, table, upstreams } from "../support/catalog.ts";
import { hasKafka } from "../support/services/kafka.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually, scratchFolder, spawnDaemon } from "../support/vigil.ts";
import { bomb, CODECS } from "./compression-bombs.ts";

// Every limit on input, at ten times its size, against one daemon with a capped heap.

const [KIB, MIB] = [1024, 1024 * 1024];
const HEAP_MB = 256;
/** The heap's cap does not cover buffers, where an inflated batch would go. */
const PEAK_MB = 600;

const ORDERS = table("orders");
const MEMORY = { title: "A lesson", text: "Something", dependsOn: [ORDERS] };
const nested = (depth) => range(depth).reduce((inner) => ({ inner }), {});
const long = (length) => "x".repeat(length);

describe.skipIf(!(hasKafka() && hasPostgres()))("input ten times past its limit", { timeout: 180_000 }, () => {
  const kafka = kafkaRig();
  let [client, gms, postgres, warehouse, daemon] = [];
  beforeAll(async () => {
    [client, postgres] = await Promise.all([kafka.freshTopics(1), startPostgres()]);
    await client.create(client.topics.metrics);
    const proposals = [entry(ORDERS, "schemaMetadata", schema({ id: "INT" })), entry(MODEL, "mlModelProperties", {})];
    gms = await startSandbox({ proposals, kafka: kafka.broker.brokers, topic: client.topics.changes });
    warehouse = await openSqlite(join(scratchFolder(), "wide.db"));
    const settings = { ...client.settings({ session_timeout: "30s" }), ...settingsFor(gms, warehouse) };
    const nodeArgs = [`--max-old-space-size=${HEAP_MB}`];
    daemon = await spawnDaemon({ ...settings, postgres: { url: await postgres.freshDatabase() } }, { nodeArgs });
  });
  afterAll(async () => {
    await daemon?.stop();
    await Promise.all([gms?.close(), postgres?.stop(), warehouse?.close()]);
  });
  afterEach(async () => {
    await eventually(async () => (await daemon.call("status", {})).ready);
    const status = `/proc/${daemon.child.pid}/status`;
    if (existsSync(status)) expect(/VmHWM:\s+(\d+)/.exec(readFileSync(status, "utf8"))[1] / KIB).toBeLessThan(PEAK_MB);
  });

  const deadLetter = async (origin) =>
    (await daemon.call("deadLetters", {})).deadLetters.find((letter) => letter.origin === origin);
  async function causeOf(topic, values, compression) {
    const send = (to) => to.send({ topic, messages: values.map((value) => ({ value })), compression });
    let origin = "";
    await client.produce(async (to) => {
      origin = `${topic}/0@${(await send(to))[0].baseOffset}`;
    });
    return (await eventually(() => deadLetter(origin))).cause;
  }

  it.each([
    ["/api/memories", 10 * MIB],
    ["/api/metrics", 640 * KIB],
    ["/api/alerts", 80 * MIB],
    ["/mcp", 10 * MIB],
  ])("refuses a body for %s from its declared length, without waiting for it", async (path, length) => {
    const { host, hostname, port } = new URL(daemon.url);
    const socket = connect(port, hostname);
    socket.write(`POST ${path} HTTP/1.1\r\nHost: ${host}\r\n`);
    socket.write(`Content-Type: application/json\r\nContent-Length: ${length}\r\n\r\n`);
    expect(await textOf(socket)).toMatch(/^HTTP\/1.1 413 .*too large/s);
  });

  it.each([
    ["a memory's text", "/api/memories", { ...MEMORY, text: long(320_000) }, /text: must be at most 32000 bytes/],
    ["a memory's title", "/api/memories", { ...MEMORY, title: long(5000) }, /title: .*500/],
    ["dependencies", "/api/memories", { ...MEMORY, dependsOn: range(2000).map(table) }, /dependsOn: .*200/],
    ["a URN", "/api/memories", { ...MEMORY, dependsOn: [table(long(5120))] }, /expected a DataHub URN/],
    ["memories to check", "/api/memories/validate", { urns: Array(10_000).fill("urn:li:document:a") }, /urns: .*1000/],
    ["a metric's name", "/api/metrics", { ...POINT, metric: long(2000) }, /metric: use at most 200/],
    ["a point's nesting", "/api/metrics", { ...POINT, extra: nested(320) }, /nested more than 32/],
    ["alerts", "/api/alerts", { alerts: Array(50_000).fill({ status: "firing" }) }, /at most 5000/],
    ["an alert's nesting", "/api/alerts", { alerts: [nested(320)] }, /nested more than 32/],
    ["a page", "/api/memories?limit=10000", undefined, /limit: .*1000/],
    ["a question", `/api/recall?q=${long(20_000)}`, undefined, /header/i],
    ["a replay", `/api/replay?model=${MODEL}&from=2016-01-01&to=2026-01-08`, undefined, /at most 366 days/],
  ])("refuses %s, naming the limit", async (_, path, body, cause) => {
    const sent = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    const answer = await fetch(daemon.url + path, body && sent);
    expect(await answer.text()).toMatch(cause);
    expect(answer.status).toBeLessThan(500);
  });

  it("makes dead letters of a metric point and a URN on Kafka", async () => {
    const point = JSON.stringify({ ...POINT, padding: long(640 * KIB) });
    expect(await causeOf(client.topics.metrics, [point])).toMatch(/at most 65536 bytes/);
    expect(await causeOf(client.topics.changes, [changeRecord(long(20_000))])).toMatch(/over 2000 characters/);
  });

  it.each(Object.keys(CODECS))("makes a dead letter of a %s batch of 640 MiB", async (name) => {
    const type = kafkajs.CompressionTypes[name];
    const usual = kafkajs.CompressionCodecs[type];
    kafkajs.CompressionCodecs[type] = () => ({ compress: async () => bomb(name, 640) });
    const cause = await causeOf(client.topics.changes, Array(640).fill(""), type).finally(() => {
      kafkajs.CompressionCodecs[type] = usual;
    });
    expect(cause).toMatch(/67108864 bytes/);
  });

  it("refuses to adopt a document", async () => {
    const urn = "urn:li:document:long";
    gms.ingest([entry(urn, "documentInfo", documentInfo(long(5_000_000), { relatedAssets: [{ asset: ORDERS }] }))]);
    await expect(daemon.call("adopt", { urn })).rejects.toThrow(/longer than 500000 characters/);
  });

  it("keeps the latest 1,000 of a model's online metrics", async () => {
    const onlineMetrics = range(10_000).map((n) => ({
      name: "seen",
      value: "1",
      createdAt: Date.now() - 1e8 + n * 1e3,
    }));
    gms.ingest([entry(MODEL, "mlModelProperties", { onlineMetrics })]);
    const pointsOf = async () => (await daemon.call("metricPoints", { model: MODEL, metric: "seen" })).points;
    expect(await eventually(async () => (await pointsOf()).length)).toBe(1000);
  });

  it("calls a walk inconclusive when lineage is too deep or too wide", async () => {
    const chain = range(500).map((n) => entry(table(`deep${n}`), "upstreamLineage", upstreams(table(`deep${n + 1}`))));
    const sources = range(50_000).map((n) => table(`source${n}`));
    gms.ingest([...chain, entry(table("fan"), "upstreamLineage", upstreams(...sources))]);
    for (const urn of [table("deep0"), table("fan")])
      expect(await daemon.call("diagnose", { urn })).toMatchObject({ verdict: "inconclusive", truncated: true });
  });

  it("still withdraws a memory with more upstream than it can watch", async () => {
    const urn = table("hub");
    const lineage = upstreams(...range(20_000).map((n) => table(`spoke${n}`)));
    gms.ingest([entry(urn, "schemaMetadata", schema({ id: "INT" })), entry(urn, "upstreamLineage", lineage)]);
    const memory = await daemon.call("record", { ...MEMORY, dependsOn: [urn] });
    gms.ingest([entry(urn, "status", { removed: true })]);
    await eventually(() => shown(gms, memory.urn).status === "EXPIRED");
  });
});
