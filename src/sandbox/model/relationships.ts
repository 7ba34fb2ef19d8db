import { Refusal } from "./refusal.ts";
import { type Aspect, valuesAt } from "./registry.ts";
import { partsOf, typeOf } from "./urn.ts";

/** Where an edge's target lies from its source, if the edge is lineage. */
export type Lineage = "UPSTREAM" | "DOWNSTREAM";

type Field = [path: string, relationship: string, targetTypes: string, lineage?: Lineage];

const JOBS = "dataJob dataProcessInstance";
const RUN_DATA = "dataset mlModel dataProcessInstance";
const ASSETS = `dataset container dataJob dataFlow dashboard chart dataProduct domain glossaryTerm glossaryNode mlModel
  mlModelGroup mlFeature mlFeatureTable mlPrimaryKey`;
const MODEL_JOBS: Field[] = [
  ["trainingJobs", "TrainedBy", JOBS, "UPSTREAM"],
  ["downstreamJobs", "UsedBy", JOBS, "DOWNSTREAM"],
];

const FIELDS: Record<string, Field[]> = {
  upstreamLineage: [["upstreams.dataset", "DownstreamOf", "dataset", "UPSTREAM"]],
  siblings: [["siblings", "SiblingOf", "dataset"]],
  dataJobInputOutput: [
    ["inputDatasets", "Consumes", "dataset", "UPSTREAM"],
    ["inputDatasetEdges.destinationUrn", "Consumes", "dataset", "UPSTREAM"],
    ["outputDatasets", "Produces", "dataset", "DOWNSTREAM"],
    ["outputDatasetEdges.destinationUrn", "Produces", "dataset", "DOWNSTREAM"],
    ["inputDatajobs", "DownstreamOf", "dataJob", "UPSTREAM"],
    ["inputDatajobEdges.destinationUrn", "DownstreamOf", "dataJob", "UPSTREAM"],
  ],
  dataProcessInstanceInput: [
    ["inputs", "Consumes", "dataset mlModel"],
    ["inputEdges.destinationUrn", "DataProcessInstanceConsumes", RUN_DATA, "UPSTREAM"],
  ],
  dataProcessInstanceOutput: [
    ["outputs", "Produces", "dataset mlModel"],
    ["outputEdges.destinationUrn", "DataProcessInstanceProduces", RUN_DATA, "DOWNSTREAM"],
  ],
  chartInfo: [
    ["inputs.string", "Consumes", "dataset", "UPSTREAM"],
    ["inputEdges.destinationUrn", "Consumes", "dataset chart", "UPSTREAM"],
  ],
  dashboardInfo: [
    ["charts", "Contains", "chart", "UPSTREAM"],
    ["chartEdges.destinationUrn", "Contains", "chart", "UPSTREAM"],
    ["datasets", "Consumes", "dataset", "UPSTREAM"],
    ["datasetEdges.destinationUrn", "Consumes", "dataset", "UPSTREAM"],
    ["dashboards.destinationUrn", "DashboardContainsDashboard", "dashboard", "UPSTREAM"],
  ],
  mlModelProperties: [
    ...MODEL_JOBS,
    ["mlFeatures", "Consumes", "mlFeature", "UPSTREAM"],
    ["groups", "MemberOf", "mlModelGroup", "DOWNSTREAM"],
    ["deployments", "DeployedTo", "mlModelDeployment"],
  ],
  mlModelGroupProperties: MODEL_JOBS,
  mlFeatureProperties: [["sources", "DerivedFrom", "dataset", "UPSTREAM"]],
  mlPrimaryKeyProperties: [["sources", "DerivedFrom", "dataset", "UPSTREAM"]],
  mlFeatureTableProperties: [
    ["mlFeatures", "Contains", "mlFeature"],
    ["mlPrimaryKeys", "KeyedBy", "mlPrimaryKey"],
  ],
  ownership: [["owners.owner", "OwnedBy", "corpuser corpGroup"]],
  globalTags: [["tags.tag", "TaggedWith", "tag"]],
  glossaryTerms: [["terms.urn", "TermedWith", "glossaryTerm"]],
  groupMembership: [["groups", "IsMemberOfGroup", "corpGroup"]],
  documentInfo: [
    ["relatedAssets.asset", "RelatedAsset", `${ASSETS} application tag structuredProperty`],
    ["relatedDocuments.document", "RelatedDocument", "document"],
    ["parentDocument.document", "IsChildOf", "document"],
  ],
  assertionInfo: [
    ["freshnessAssertion.entity", "Asserts", "dataset dataJob"],
    ["schemaAssertion.entity", "Asserts", "dataset dataJob"],
    ["volumeAssertion.entity", "Asserts", "dataset"],
    ["fieldAssertion.entity", "Asserts", "dataset"],
    ["customAssertion.entity", "Asserts", "dataset"],
    ["customAssertion.field", "Asserts", "schemaField"],
  ],
  incidentInfo: [["entities", "IncidentOn", "dataset chart dashboard dataFlow dataJob schemaField"]],
  postInfo: [["target", "PostTarget", `${ASSETS} schemaField notebook`]],
};

export interface Edge {
  source: string;
  target: string;
  type: string;
  lineage?: Lineage;
}

export function edgesOf(source: string, aspectName: string, aspect: Aspect): Edge[] {
  return (FIELDS[aspectName] ?? []).flatMap(([path, type, , lineage]) =>
    valuesAt(aspect, path).map((target) => ({ source, target: String(target), type, lineage })),
  );
}

export function bearsLineage(aspectName: string): boolean {
  return FIELDS[aspectName]?.some((field) => field[3]) ?? false;
}

/** Targets need not exist, but one of the wrong type rejects the whole write. */
export function checkTargets(aspectName: string, aspect: Aspect): void {
  for (const [path, , types] of FIELDS[aspectName] ?? []) {
    for (const target of valuesAt(aspect, path).map(String)) {
      if (!types.split(/\s+/).includes(typeOf(target))) {
        throw new Refusal("validation", `Entity type for urn: ${target} is not a valid destination for field ${path}`);
      }
      try {
        partsOf(target);
      } catch {
        throw new Refusal("validation", `Provided urn ${target} in field ${path} is invalid`);
      }
    }
  }
}
