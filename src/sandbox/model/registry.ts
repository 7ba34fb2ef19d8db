/** "1.5" patches like DataHub's tag v1.5.0.6. "1.5.0" is the same but for the older patch templates of v1.5.0. */
export const MODES = ["1.5.0", "1.5", "1.6"] as const;
export type Mode = (typeof MODES)[number];

export type Aspect = Record<string, unknown>;

const GOVERNED = "ownership structuredProperties forms testResults subTypes";
const ASSET = `${GOVERNED} status deprecation domains applications globalTags glossaryTerms institutionalMemory
  dataPlatformInstance +documentation`;
const BROWSED = `${ASSET} browsePaths browsePathsV2`;

/** Each entity type's key fields, then its other aspects. A plus marks an aspect that 1.5 lacks. */
const ENTITIES: Record<string, [key: string, aspects: string]> = {
  dataset: [
    "platform name origin",
    `${BROWSED} container incidentsSummary viewProperties datasetProfile datasetUsageStatistics operation siblings
     schemaMetadata embed datasetProperties editableDatasetProperties datasetDeprecation datasetUpstreamLineage access
     upstreamLineage editableSchemaMetadata partitionsSummary versionProperties icebergCatalogInfo logicalParent
     assetSettings`,
  ],
  dataJob: [
    "flow jobId",
    `${BROWSED} container incidentsSummary datahubIngestionRunSummary datahubIngestionCheckpoint versionInfo dataJobInfo
     dataJobInputOutput editableDataJobProperties dataTransformLogic`,
  ],
  dataFlow: [
    "orchestrator flowId cluster",
    `${BROWSED} container incidentsSummary versionInfo dataFlowInfo editableDataFlowProperties`,
  ],
  dataProcessInstance: [
    "id",
    `dataProcessInstanceInput dataProcessInstanceOutput dataProcessInstanceProperties dataProcessInstanceRelationships
     dataProcessInstanceRunEvent status testResults dataPlatformInstance subTypes container mlTrainingRunProperties`,
  ],
  chart: [
    "dashboardTool chartId",
    `${BROWSED} container incidentsSummary chartInfo editableChartProperties chartQuery inputFields embed
     chartUsageStatistics`,
  ],
  dashboard: [
    "dashboardTool dashboardId",
    `${BROWSED} container incidentsSummary dashboardInfo editableDashboardProperties inputFields embed +access
     dashboardUsageStatistics`,
  ],
  container: ["guid", `${BROWSED} container containerProperties editableContainerProperties access`],
  mlModel: [
    "platform name origin",
    `${BROWSED} container editableMlModelProperties mlModelProperties intendedUse mlModelFactorPrompts mlModelMetrics
     mlModelEvaluationData mlModelTrainingData mlModelQuantitativeAnalyses mlModelEthicalConsiderations sourceCode cost
     mlModelCaveatsAndRecommendations versionProperties`,
  ],
  mlModelGroup: ["platform name origin", `${BROWSED} container editableMlModelGroupProperties mlModelGroupProperties`],
  mlModelDeployment: [
    "platform name origin",
    "mlModelDeploymentProperties ownership status deprecation globalTags dataPlatformInstance testResults container",
  ],
  mlFeatureTable: ["platform name", `${BROWSED} editableMlFeatureTableProperties mlFeatureTableProperties`],
  mlFeature: ["featureNamespace name", `${BROWSED} editableMlFeatureProperties mlFeatureProperties`],
  mlPrimaryKey: ["featureNamespace name", `${ASSET} editableMlPrimaryKeyProperties mlPrimaryKeyProperties`],
  schemaField: [
    "parent fieldPath",
    `schemafieldInfo structuredProperties forms businessAttributes status schemaFieldAliases documentation testResults
     deprecation subTypes logicalParent globalTags glossaryTerms`,
  ],
  corpuser: [
    "username",
    `corpUserInfo corpUserEditableInfo corpUserStatus groupMembership globalTags status corpUserCredentials origin forms
     nativeGroupMembership corpUserSettings roleMembership structuredProperties testResults subTypes slackUserInfo`,
  ],
  corpGroup: ["name", `${GOVERNED} corpGroupInfo corpGroupEditableInfo globalTags status origin roleMembership`],
  domain: [
    "id",
    `domainProperties institutionalMemory ownership +deprecation structuredProperties forms testResults assetSettings
     displayProperties`,
  ],
  tag: ["name", "tagProperties ownership deprecation status testResults"],
  glossaryTerm: [
    "name",
    `${GOVERNED} glossaryTermInfo glossaryRelatedTerms institutionalMemory schemaMetadata deprecation domains status
     applications browsePaths +displayProperties assetSettings`,
  ],
  glossaryNode: [
    "name",
    `${GOVERNED} glossaryNodeInfo institutionalMemory status displayProperties assetSettings +domains`,
  ],
  dataProduct: [
    "id",
    `${GOVERNED} glossaryTerms globalTags domains applications dataProductProperties institutionalMemory +deprecation
     status assetSettings`,
  ],
  document: [
    "id",
    `documentInfo documentSettings status ownership domains structuredProperties subTypes dataPlatformInstance
     browsePathsV2 globalTags glossaryTerms semanticContent institutionalMemory documentation +documentUsageStatistics`,
  ],
  assertion: [
    "assertionId",
    "assertionInfo dataPlatformInstance assertionRunEvent assertionActions status globalTags +ownership",
  ],
  incident: ["id", "incidentInfo +incidentExternalLinks +incidentNotes globalTags"],
  post: ["id", "postInfo subTypes"],
  query: ["id", "queryProperties querySubjects queryUsageStatistics status dataPlatformInstance subTypes"],
  structuredProperty: ["id", "propertyDefinition structuredPropertySettings institutionalMemory status"],
  platformResource: ["id", "dataPlatformInstance platformResourceInfo status"],
  dataPlatform: ["platformName", "dataPlatformInfo"],
  dataPlatformInstance: [
    "platform instance",
    "dataPlatformInstanceProperties ownership globalTags institutionalMemory deprecation status",
  ],
  dataHubPolicy: ["id", "dataHubPolicyInfo"],
  ownershipType: ["id", "ownershipTypeInfo status"],
};

export interface EntitySpec {
  type: string;
  keyAspect: string;
  keyFields: string[];
  /** Every aspect's name, the key's included. */
  aspects: Set<string>;
}

export function entitySpecs(mode: Mode): Map<string, EntitySpec> {
  return new Map(
    Object.entries(ENTITIES).map(([type, [key, listed]]) => {
      const keyAspect = type === "corpuser" ? "corpUserKey" : `${type}Key`;
      const names = listed.split(/\s+/).filter((name) => mode === "1.6" || !name.startsWith("+"));
      const aspects = new Set([keyAspect, ...names.map((name) => name.replace("+", ""))]);
      return [type, { type, keyAspect, keyFields: key.split(" "), aspects }];
    }),
  );
}

export function isTimeseries(aspectName: string): boolean {
  return /^(operation|datasetProfile|datahubIngestion\w+)$|(RunEvent|UsageStatistics)$/.test(aspectName);
}

/** The values at a dotted path, looking into every element of each array on the way. */
export function valuesAt(value: unknown, path: string): unknown[] {
  let found = [value];
  for (const key of path.split(".")) found = found.flatMap((node) => (node as Aspect | undefined)?.[key] ?? []);
  return found;
}
