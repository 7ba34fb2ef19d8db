import avro from "avsc";
import { typeOf } from "../model/urn.ts";
import type { ChangeLogRecord, Row, Stamp, SystemMetadata } from "./store.ts";

export const CURRENT_SCHEMA_ID = 19;
/** Both change-log topics share these ids. Those below 18 have the old layout. */
export const SCHEMA_IDS = [2, 3, 11, 12, 18, CURRENT_SCHEMA_ID];

const optional = (name: string, type: unknown): object => ({ name, type: ["null", type], default: null });
const required = (name: string, type: unknown): object => ({ name, type });
const defaulted = (name: string, type: string, value: unknown): object => {
  return { name, type: [type, "null"], default: value };
};
const record = (name: string, fields: object[]): object => ({ type: "record", name, fields });

export function changeLogSchema(id: number): object {
  const current = id >= 18;
  const textMap = { type: "map", values: "string" };
  const stampName = current ? "com.linkedin.pegasus2avro.common.AuditStamp" : "com.linkedin.common.AuditStamp";
  const stamp = record(stampName, [
    required("time", "long"),
    required("actor", "string"),
    optional("impersonator", "string"),
    optional("message", "string"),
  ]);
  const auditHeader = record("com.linkedin.avro2pegasus.events.KafkaAuditHeader", [
    required("time", "long"),
    required("server", "string"),
    optional("instance", "string"),
    required("appName", "string"),
    required("messageId", { type: "fixed", name: "UUID", size: 16 }),
    optional("auditVersion", "int"),
    optional("fabricUrn", "string"),
    optional("clusterConnectionString", "string"),
  ]);
  const systemMetadata = record("SystemMetadata", [
    defaulted("lastObserved", "long", 0),
    defaulted("runId", "string", "no-run-id-provided"),
    defaulted("lastRunId", "string", "no-run-id-provided"),
    ...["pipelineName", "registryName", "registryVersion"].map((name) => optional(name, "string")),
    optional("properties", textMap),
    optional("version", "string"),
    ...(current
      ? [optional("schemaVersion", "long"), optional("aspectCreated", stamp), optional("aspectModified", stampName)]
      : []),
  ]);
  const symbols = ["UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"];
  const envelope = record("MetadataChangeLog", [
    optional("auditHeader", auditHeader),
    required("entityType", "string"),
    optional("entityUrn", "string"),
    optional(
      "entityKeyAspect",
      record("GenericAspect", [required("value", "bytes"), required("contentType", "string")]),
    ),
    required("changeType", { type: "enum", name: "ChangeType", namespace: "com.linkedin.events.metadata", symbols }),
    optional("aspectName", "string"),
    optional("aspect", "GenericAspect"),
    optional("systemMetadata", systemMetadata),
    optional("headers", textMap),
    optional("previousAspectValue", "GenericAspect"),
    optional("previousSystemMetadata", "SystemMetadata"),
    optional("created", current ? stampName : stamp),
  ]);
  return { ...envelope, namespace: "com.linkedin.pegasus2avro.mxe" };
}

const changeLog = avro.Type.forSchema(changeLogSchema(CURRENT_SCHEMA_ID) as avro.Schema);

// Avro's JSON encoder wants every field spelt out, where the binary one would fill in defaults.
function stampOf(stamp?: Stamp): object | null {
  return stamp ? { time: stamp.time, actor: stamp.actor, impersonator: null, message: null } : null;
}

function metadataOf(metadata?: SystemMetadata): object | null {
  if (!metadata) return null;
  const { pipelineName = null, properties = null, version = null } = metadata;
  const absent = { registryName: null, registryVersion: null, schemaVersion: null };
  const stamps = { aspectCreated: stampOf(metadata.aspectCreated), aspectModified: stampOf(metadata.aspectModified) };
  return { ...metadata, ...absent, ...stamps, pipelineName, properties, version };
}

function aspectOf(row?: Row): object | null {
  return row ? { value: Buffer.from(JSON.stringify(row.value)), contentType: "application/json" } : null;
}

function envelopeOf({ urn, aspectName, changeType, row, previous, headers, created }: ChangeLogRecord): object {
  return {
    auditHeader: null,
    entityType: typeOf(urn),
    entityUrn: urn,
    entityKeyAspect: null,
    changeType,
    aspectName,
    aspect: aspectOf(row),
    systemMetadata: metadataOf(row?.systemMetadata),
    headers: headers ?? null,
    previousAspectValue: aspectOf(previous),
    previousSystemMetadata: metadataOf(previous?.systemMetadata),
    created: stampOf(created),
  };
}

/** Avro's JSON encoding: unions are wrapped, and each byte is one character. */
export function toAvroJson(change: ChangeLogRecord): string {
  return changeLog.toString(envelopeOf(change));
}

/** Confluent's framing: a zero byte, the schema's id, then the record. */
export function toConfluent(change: ChangeLogRecord): Buffer {
  return Buffer.concat([Buffer.from([0, 0, 0, 0, CURRENT_SCHEMA_ID]), changeLog.toBuffer(envelopeOf(change))]);
}
