export interface AuditStamp {
  time: number;
  actor: string;
}

export interface Edge {
  destinationUrn: string;
}

export interface GlossaryTerms {
  terms: { urn: string }[];
}

export interface GlobalTags {
  tags: { tag: string }[];
}

export interface SchemaField {
  fieldPath: string;
  nativeDataType: string;
  /** A union with one key, such as `com.linkedin.schema.NumberType`. */
  type: { type: Record<string, unknown> };
  nullable?: boolean;
  isPartOfKey?: boolean;
  isPartitioningKey?: boolean;
  description?: string;
  glossaryTerms?: GlossaryTerms;
  globalTags?: GlobalTags;
}

export interface FineGrainedLineage {
  upstreams?: string[];
  downstreams?: string[];
}

export interface DocumentInfo {
  title?: string;
  status: { state: "PUBLISHED" | "UNPUBLISHED" };
  contents: { text: string };
  created: AuditStamp;
  lastModified: AuditStamp;
  source?: { sourceType: string };
  customProperties?: Record<string, string>;
  relatedAssets?: { asset: string }[];
  relatedDocuments?: { document: string }[];
  parentDocument?: { document: string };
}

export interface AssertionTest {
  fields?: string[];
  aggregation?: string;
  operator?: string;
  parameters?: { value?: { value: string } };
  nativeParameters?: Record<string, string>;
}

export type PropertyValue = { string: string } | { double: number };

export interface PropertyAssignment {
  propertyUrn: string;
  values: PropertyValue[];
}

/** The parts of DataHub's aspects that Vigil reads. */
export interface Aspects {
  status: { removed?: boolean };
  deprecation: { deprecated: boolean; note?: string };
  ownership: { owners: { owner: string }[] };
  globalTags: GlobalTags;
  glossaryTerms: GlossaryTerms;
  structuredProperties: { properties: PropertyAssignment[] };
  institutionalMemory: { elements: { url: string }[] };
  domains: { domains: string[] };
  domainProperties: { name: string; parentDomain?: string };
  subTypes: { typeNames: string[] };
  siblings: { siblings: string[]; primary: boolean };
  dataPlatformInstance: { platform: string; instance?: string };
  schemaMetadata: { schemaName?: string; fields: SchemaField[]; primaryKeys?: string[] };
  editableSchemaMetadata: {
    editableSchemaFieldInfo: Pick<SchemaField, "fieldPath" | "description" | "glossaryTerms" | "globalTags">[];
  };
  datasetProperties: { name?: string; description?: string; customProperties?: Record<string, string> };
  editableDatasetProperties: { description?: string };
  viewProperties: { viewLogic: string; formattedViewLogic?: string; materialized?: boolean };
  queryProperties: { statement: { value: string; language?: string } };
  upstreamLineage: { upstreams: { dataset: string; query?: string }[]; fineGrainedLineages?: FineGrainedLineage[] };
  glossaryTermInfo: { name?: string; definition: string };
  glossaryRelatedTerms: { hasRelatedTerms?: string[] };
  assertionInfo: {
    customProperties?: Record<string, string>;
    datasetAssertion?: AssertionTest & { dataset: string };
    customAssertion?: AssertionTest & { entity: string; field?: string };
  };
  dataJobInputOutput: {
    inputDatasets?: string[];
    inputDatasetEdges?: Edge[];
    inputDatajobs?: string[];
    inputDatajobEdges?: Edge[];
    outputDatasets?: string[];
    outputDatasetEdges?: Edge[];
    fineGrainedLineages?: FineGrainedLineage[];
  };
  dataTransformLogic: { transforms: { queryStatement?: { value: string } }[] };
  dataProcessInstanceProperties: { customProperties?: Record<string, string> };
  dataProcessInstanceInput: { inputs?: string[]; inputEdges?: Edge[] };
  dataProcessInstanceOutput: { outputs?: string[]; outputEdges?: Edge[] };
  mlModelProperties: {
    name?: string;
    customProperties?: Record<string, string>;
    created?: { time: number };
    date?: number;
    mlFeatures?: string[];
    trainingJobs?: string[];
    deployments?: string[];
    groups?: string[];
    onlineMetrics?: { name: string; value?: string; createdAt?: number }[];
  };
  versionProperties: { sortId: string; aliases?: { versionTag?: string }[] };
  mlModelDeploymentProperties: { status?: string };
  mlModelTrainingData: { trainingData: { dataset: string }[] };
  mlModelGroupProperties: { trainingJobs?: string[] };
  mlFeatureProperties: { sources?: string[]; dataType?: string };
  mlPrimaryKeyProperties: { sources?: string[]; dataType?: string };
  mlFeatureTableProperties: { mlFeatures?: string[]; mlPrimaryKeys?: string[] };
  chartInfo: { title?: string; inputs?: { string: string }[]; inputEdges?: Edge[] };
  chartQuery: { rawQuery: string };
  dashboardInfo: {
    title?: string;
    charts?: string[];
    chartEdges?: Edge[];
    datasets?: string[];
    datasetEdges?: Edge[];
    dashboards?: Edge[];
  };
  inputFields: { fields: { schemaFieldUrn: string; schemaField?: SchemaField }[] };
  documentInfo: DocumentInfo;
  corpUserStatus: { status: string };
  corpUserInfo: { displayName?: string; email?: string };
  corpUserEditableInfo: { displayName?: string; email?: string; slack?: string };
  corpGroupInfo: { displayName?: string; email?: string; slack?: string };
  platformResourceInfo: {
    resourceType: string;
    primaryKey: string;
    secondaryKeys?: string[];
    value?: { blob: string };
  };
  operation: { timestampMillis: number; lastUpdatedTimestamp: number };
  datasetProfile: { timestampMillis: number; rowCount?: number };
}

export type AspectName = keyof Aspects;

/** When GMS stored an aspect and for whom, and the version that a conditional write must name. */
export interface Stamp extends AuditStamp {
  version: string;
  /** The ingestion run that last sent it, changed or not. */
  run?: { id?: string; time?: number };
}

/** An entity that exists, perhaps soft-deleted, with those of the requested aspects that it has. */
export interface Entity {
  urn: string;
  aspects: Partial<Aspects> & Record<string, unknown>;
  stamps: Record<string, Stamp | undefined>;
}

/** GMS serves soft-deleted entities like any other. */
export function isLive(entity: Entity | undefined): entity is Entity {
  return entity !== undefined && entity.aspects.status?.removed !== true;
}

/** DataHub keeps this many versions of an aspect by default. */
export const MAX_VERSIONS = 20;
