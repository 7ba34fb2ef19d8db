// URNs and aspects in the shapes that DataHub's Postgres, dbt and MLflow connectors write.
import { DATABASE } from "./dbt.ts";
import type { Column } from "./warehouse.ts";

export type Platform = "postgres" | "dbt" | "mlflow";

export interface Proposal {
  entityType: string;
  entityUrn: string;
  changeType: "UPSERT";
  aspectName: string;
  aspect: { json: object };
  systemMetadata: { lastObserved: number };
}

/** A dataset's URN and the name of one of its columns. */
export type Field = [dataset: string, column: string];

const UNKNOWN_STAMP = { time: 0, actor: "urn:li:corpuser:unknown" };

const TYPES = [
  { postgres: /int/, datahub: "NumberType", mlflow: "long" },
  { postgres: /numeric|double|real/, datahub: "NumberType", mlflow: "double" },
  { postgres: /^timestamp/, datahub: "TimeType", mlflow: "datetime" },
  { postgres: /^date/, datahub: "DateType", mlflow: "datetime" },
  { postgres: /^boolean/, datahub: "BooleanType", mlflow: "boolean" },
  { postgres: /^text/, datahub: "StringType", mlflow: "string" },
];

export const platformUrn = (platform: Platform): string => `urn:li:dataPlatform:${platform}`;
export const datasetUrn = (platform: Platform, schema: string, table: string): string =>
  `urn:li:dataset:(${platformUrn(platform)},${DATABASE}.${schema}.${table},PROD)`;
export const modelUrn = (model: string): string => `urn:li:mlModel:(${platformUrn("mlflow")},${model}_1,PROD)`;
export const tableOf = (urn: string): string => /\.(\w+),PROD\)$/.exec(urn)?.[1] ?? urn;

export function proposals(entityUrn: string, lastObserved: number, aspects: Record<string, object>): Proposal[] {
  return Object.entries({ status: { removed: false }, ...aspects }).map(([aspectName, json]) => ({
    entityType: entityUrn.split(":")[2],
    entityUrn,
    changeType: "UPSERT",
    aspectName,
    aspect: { json },
    systemMetadata: { lastObserved },
  }));
}

function schemaField(platform: Platform, { name, type }: Column): object {
  const known = TYPES.find(({ postgres }) => postgres.test(type));
  if (!known) throw new Error(`${name} has the type ${type}, which the catalog cannot describe`);
  const datahubType = platform === "mlflow" && known.mlflow === "datetime" ? "TimeType" : known.datahub;
  return {
    fieldPath: name,
    nullable: platform === "postgres",
    type: { type: { [`com.linkedin.schema.${datahubType}`]: {} } },
    nativeDataType: { postgres: type.toUpperCase(), dbt: type, mlflow: known.mlflow }[platform],
    recursive: false,
    isPartOfKey: false,
  };
}

export function schemaMetadata(platform: Platform, schemaName: string, columns: Column[]): object {
  return {
    schemaName,
    platform: platformUrn(platform),
    version: 0,
    created: UNKNOWN_STAMP,
    lastModified: UNKNOWN_STAMP,
    hash: "",
    platformSchema:
      platform === "mlflow"
        ? { "com.linkedin.schema.Schemaless": {} }
        : { "com.linkedin.schema.MySqlDDL": { tableSchema: "" } },
    fields: columns.map((column) => schemaField(platform, column)),
  };
}

export function upstreamLineage(
  type: "COPY" | "TRANSFORMED",
  datasets: string[],
  columns: { to: Field; from: Field[] }[] = [],
): object {
  const fieldUrn = ([dataset, column]: Field): string => `urn:li:schemaField:(${dataset},${column})`;
  const fineGrainedLineages = columns
    .filter(({ from }) => from.length > 0)
    .map(({ to, from }) => ({
      upstreamType: "FIELD_SET",
      upstreams: from.map(fieldUrn),
      downstreamType: "FIELD",
      downstreams: [fieldUrn(to)],
      confidenceScore: type === "COPY" ? 1 : 0.9,
    }));
  return {
    upstreams: datasets.map((dataset) => ({ auditStamp: UNKNOWN_STAMP, dataset, type })),
    ...(fineGrainedLineages.length > 0 && { fineGrainedLineages }),
  };
}

/** The lineage between a dbt node and its sibling in the warehouse. */
export function copyLineage(from: string, to: string, columns: Column[]): object {
  return upstreamLineage(
    "COPY",
    [from],
    columns.map(({ name }) => ({ to: [to, name], from: [[from, name]] })),
  );
}
