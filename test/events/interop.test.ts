import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { range } from "es-toolkit";
import { describe, expect, it, onTestFinished } from "vitest";
import { hasPython, runPython } from "../support/python.ts";
import { hasKafka, KAFKA_CLASSPATH } from "../support/services/kafka.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";
import { kafkaRig } from "./kafka-rig.ts";
import { changeRecord, eventually, serve, table } from "./rig.ts";

const CODECS = ["snappy", "lz4", "zstd", "gzip"];
const COUNT = 400;

/** Serves back whatever schema a producer registers, so that none of our own is involved. */
async function echoingRegistry() {
  let registered = "";
  return serve(async (request, response) => {
    for await (const chunk of request) registered += chunk;
    const known = /^\/(subjects|schemas)\//.test(request.url);
    const answer = known ? { ...JSON.parse(registered), id: 41, version: 1, subject: "s" } : [];
    response.setHeader("content-type", "application/vnd.schemaregistry.v1+json").end(JSON.stringify(answer));
  });
}

describe.skipIf(!hasKafka())("records that others wrote", () => {
  const rig = kafkaRig();

  it.skipIf(!hasPython("datahub", "confluent_kafka")).each(CODECS)(
    "reads acryl-datahub's schema from confluent-kafka, with %s",
    async (codec) => {
      const { start, topics } = await rig.freshTopics(1);
      const url = await echoingRegistry();
      const { intake } = await start({ schema_registry: { url } });
      await runPython([
        "test/events/interop/produce.py",
        ...rig.broker.brokers,
        url,
        topics.changes,
        codec,
        `${COUNT}`,
      ]);
      await eventually(() => expect(intake.urns).toEqual(range(COUNT).map(table)));
      expect(intake.changes.at(-1).aspect()).toEqual({ description: "Zürich 東京 ".repeat(50), index: COUNT - 1 });
    },
  );

  it("reads Kafka's Java producer, with every codec and batches of many blocks", async () => {
    const { start, topics } = await rig.freshTopics(1);
    const { intake } = await start();
    const dir = await mkdtemp(join(tmpdir(), "vigil-java-"));
    onTestFinished(() => rm(dir, { recursive: true }));
    const aspects = range(COUNT).map((index) => ({ text: `column ${index} `.repeat(100) }));
    const lines = aspects.map((aspect, index) => `${changeRecord(index, { aspect }).toString("base64")}\n`);
    await writeFile(join(dir, "records"), lines);
    const java = ["-XX:TieredStopAtLevel=1", "-cp", KAFKA_CLASSPATH, "test/events/interop/Produce.java"];
    await promisify(execFile)("java", [
      ...java,
      ...rig.broker.brokers,
      topics.changes,
      join(dir, "records"),
      ...CODECS,
    ]);
    await eventually(() => expect(intake.changes).toHaveLength(COUNT * CODECS.length));
    expect(intake.changes.map((change) => change.aspect())).toEqual(CODECS.flatMap(() => aspects));
  });

  it.skipIf(!hasShared())("reads records captured from a real DataHub, one of which belies its schema id", async () => {
    const { start, send } = await rig.freshTopics(1);
    const { intake } = await start();
    await send(
      await Promise.all([2, 3].map((id) => readFile(`${SHARED_DIR}/datahub/samples/mcl-schema-id-${id}.bin`))),
    );
    await eventually(() => expect(intake.changes).toHaveLength(2));
    expect(intake.changes.map((change) => [change.urn, change.aspectName, change.aspect()])).toMatchObject([
      ["urn:li:corpuser:datahub", "corpUserInfo", { title: "DataHub Root User" }],
      ["urn:li:dataset:(urn:li:dataPlatform:hive,SampleHiveDataset,PROD)", "datasetProfile", { rowCount: 4500 }],
    ]);
  });
});
