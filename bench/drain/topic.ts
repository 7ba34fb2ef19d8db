import { createHash } from "node:crypto";
import avro from "avsc";
import { range } from "es-toolkit";
import kafkajs, { type Kafka, type Producer } from "kafkajs";
import pMap from "p-map";
import { compressSync } from "snappy";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { CURRENT_SCHEMA_ID, changeLogSchema } from "../../src/sandbox/gms/avro.ts";
import { tableUrn } from "../support/catalog.ts";

export const PARTITIONS = 3;

/** What a consumer that watches meaning has to look at. The rest of an ingestion run it may drop unread. */
export const WATCHED_ASPECTS = ["schemaMetadata", "upstreamLineage", "datasetProperties", "ownership", "status"];

/** About what fills the Java producer's default 16 KB batch. */
const RECORDS_PER_BATCH = 20;
const VARIANTS = 211;

export interface Workload {
  topic: string;
  events: number;
  /** Datasets that a memory depends on. */
  watched: number;
  /** The share of events that are about one of them. */
  relevant: number;
}

const word = (seed: string): string => createHash("md5").update(seed).digest("base64url").slice(0, 9).toLowerCase();
const stamp = { time: 1_770_000_000_000, actor: "urn:li:corpuser:ingestion" };

function aspectsOf(variant: number): Record<string, object> {
  const name = (part: unknown): string => word(`${variant}/${part}`);
  const sentence = (part: unknown): string => range(6).reduce((text, n) => `${text} ${name(`${part}/${n}`)}`, "The");
  const fields = range(5 + (variant % 45)).map((column) => ({
    fieldPath: name(column),
    nullable: column % 3 > 0,
    description: sentence(column),
    type: { type: { [`com.linkedin.schema.${column % 2 ? "String" : "Number"}Type`]: {} } },
    nativeDataType: column % 2 ? "VARCHAR(16777216)" : "NUMBER(38,0)",
    recursive: false,
    isPartOfKey: column === 0,
  }));
  const platform = "urn:li:dataPlatform:snowflake";
  const container = `urn:li:container:${name("a")}${name("b")}${name("c")}`;
  const upstreams = range(1 + (variant % 6)).map((input) => ({
    dataset: datasetUrn("snowflake", `analytics.staging.${name(input)}`),
    type: "TRANSFORMED",
    auditStamp: stamp,
  }));
  const customProperties = Object.fromEntries(range(6).map((key) => [name(key), sentence(key)]));
  return {
    schemaMetadata: { schemaName: name("schema"), platform, version: 0, hash: "", fields },
    datasetProperties: { name: name("table"), description: sentence("table"), customProperties, tags: [] },
    upstreamLineage: { upstreams },
    ownership: {
      owners: [{ owner: `urn:li:corpuser:${name("owner")}`, type: "TECHNICAL_OWNER" }],
      lastModified: stamp,
    },
    status: { removed: false },
    browsePathsV2: { path: range(3).map(() => ({ id: container, urn: container })) },
    container: { container },
    dataPlatformInstance: { platform },
  };
}

export interface Backlog {
  meanBytes: number;
  /** Lets consumers see the records, all at once. */
  release(): Promise<void>;
}

/** Produces an ingestion run's mix of aspects, each with its previous value. */
export async function fillTopic(kafka: Kafka, { topic, events, watched, relevant }: Workload): Promise<Backlog> {
  const { CompressionCodecs, CompressionTypes, Partitioners } = kafkajs;
  CompressionCodecs[CompressionTypes.Snappy] = () => ({
    compress: ({ buffer }: { buffer: Buffer }) => compressSync(buffer),
  });
  const type = avro.Type.forSchema(changeLogSchema(CURRENT_SCHEMA_ID) as avro.Schema);
  const frame = Buffer.from([0, 0, 0, 0, CURRENT_SCHEMA_ID]);
  const samples = range(VARIANTS).flatMap((variant) =>
    Object.entries(aspectsOf(variant)).map(([aspectName, value]) => {
      const aspect = { value: Buffer.from(JSON.stringify(value)), contentType: "application/json" };
      const systemMetadata = { lastObserved: stamp.time, runId: `snowflake-${word("run")}`, aspectModified: stamp };
      return {
        aspectName,
        aspect,
        previousAspectValue: aspect,
        systemMetadata,
        previousSystemMetadata: systemMetadata,
      };
    }),
  );

  let bytes = 0;
  let hits = 0;
  function message(index: number): kafkajs.Message {
    const hit = hits < (index + 1) * relevant;
    const key = hit ? tableUrn((hits++ * 7919) % watched) : datasetUrn("snowflake", `analytics.raw.t_${index >> 3}`);
    const sample = samples[index % samples.length];
    const record = { entityType: "dataset", entityUrn: key, changeType: "UPSERT", created: stamp, ...sample };
    const value = Buffer.concat([frame, type.toBuffer(record)]);
    bytes += value.length;
    return { key, value, partition: index % PARTITIONS };
  }

  const send = (sender: Pick<Producer, "send">, from: number): Promise<unknown> => {
    const messages = range(from, Math.min(from + RECORDS_PER_BATCH * PARTITIONS, events)).map(message);
    return sender.send({ topic, messages, compression: CompressionTypes.Snappy });
  };
  const options = { createPartitioner: Partitioners.DefaultPartitioner, retry: { retries: 20 } };
  const producer = kafka.producer(options);
  const holder = kafka.producer({ ...options, transactionalId: topic, transactionTimeout: 900_000 });
  await Promise.all([producer.connect(), holder.connect()]);
  // Consumers read nothing past an open transaction, so a daemon can warm up before its backlog appears.
  const transaction = await holder.transaction();
  await send(transaction, 0);
  const rest = range(0, events, RECORDS_PER_BATCH * PARTITIONS).slice(1);
  await pMap(rest, (from) => send(producer, from), { concurrency: 8 });
  await producer.disconnect();
  return { meanBytes: bytes / events, release: () => transaction.commit().then(() => holder.disconnect()) };
}
