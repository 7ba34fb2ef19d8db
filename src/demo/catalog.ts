// What an ingestion run would send to DataHub about a taxi company, as entries of DataHub's file sink.

export type Columns = Record<string, string>;

const STAMP = { time: 0, actor: "urn:li:corpuser:ingestion" };
const FIELD_TYPES: Record<string, string> = { TEXT: "String", DATE: "Date", TIMESTAMP: "Time" };

export function upsert(entityUrn: string, aspectName: string, json: object): object {
  return { entityType: entityUrn.split(":")[2], entityUrn, changeType: "UPSERT", aspectName, aspect: { json } };
}

export const datasetUrn = (platform: string, name: string): string =>
  `urn:li:dataset:(urn:li:dataPlatform:${platform},${name},PROD)`;

export const columnUrn = (dataset: string, column: string): string => `urn:li:schemaField:(${dataset},${column})`;

export function schemaOf(dataset: string, columns: Columns): object {
  const [platform, schemaName] = dataset.slice(dataset.indexOf("(") + 1).split(",");
  const fields = Object.entries(columns).map(([fieldPath, nativeDataType]) => ({
    fieldPath,
    nativeDataType,
    type: { type: { [`com.linkedin.schema.${FIELD_TYPES[nativeDataType] ?? "Number"}Type`]: {} } },
  }));
  const platformSchema = { "com.linkedin.schema.OtherSchema": { rawSchema: "" } };
  return upsert(dataset, "schemaMetadata", { schemaName, platform, version: 0, hash: "", platformSchema, fields });
}

export function ownedBy(urn: string, owner: string): object {
  return upsert(urn, "ownership", { owners: [{ owner, type: "TECHNICAL_OWNER" }], lastModified: STAMP });
}

export function builtFrom(urn: string, dataset: string): object {
  return upsert(urn, "upstreamLineage", { upstreams: [{ dataset, type: "TRANSFORMED", auditStamp: STAMP }] });
}

export const teamUrn = (name: string): string => `urn:li:corpGroup:${name}`;

export function team(name: string): object {
  return upsert(teamUrn(name), "corpGroupInfo", { displayName: name, admins: [], members: [], groups: [] });
}
