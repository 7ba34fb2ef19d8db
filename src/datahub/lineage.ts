import type { AspectName, Aspects, Edge } from "./aspects.ts";
import { parseColumnUrn } from "./urn.ts";

/** Where each kind of entity stores its lineage. */
export const LINEAGE_ASPECTS: Record<string, AspectName[]> = {
  dataset: ["upstreamLineage", "siblings"],
  dataJob: ["dataJobInputOutput"],
  dataProcessInstance: ["dataProcessInstanceInput", "dataProcessInstanceOutput"],
  mlModel: ["mlModelProperties", "mlModelTrainingData"],
  mlModelGroup: ["mlModelGroupProperties"],
  mlModelDeployment: [],
  mlFeature: ["mlFeatureProperties"],
  mlPrimaryKey: ["mlPrimaryKeyProperties"],
  mlFeatureTable: ["mlFeatureTableProperties"],
  chart: ["chartInfo"],
  dashboard: ["dashboardInfo"],
};

function sortedUrns(...lists: ((string | Edge)[] | undefined)[]): string[] {
  const urns = lists
    .flatMap((list) => list ?? [])
    .map((item) => (typeof item === "string" ? item : item.destinationUrn));
  return [...new Set(urns)].sort();
}

/** The upstreams that an entity names itself. A job that writes it is not among them: see the job's `outputsOf`. */
export function inputsOf(aspects: Partial<Aspects>): string[] {
  const {
    dataJobInputOutput: job,
    dataProcessInstanceInput: run,
    dashboardInfo: dashboard,
    chartInfo: chart,
  } = aspects;
  return sortedUrns(
    aspects.upstreamLineage?.upstreams.map((upstream) => upstream.dataset),
    job?.inputDatasets,
    job?.inputDatasetEdges,
    job?.inputDatajobs,
    job?.inputDatajobEdges,
    run?.inputs,
    run?.inputEdges,
    aspects.mlModelProperties?.mlFeatures,
    aspects.mlModelProperties?.trainingJobs,
    aspects.mlModelTrainingData?.trainingData.map((data) => data.dataset),
    aspects.mlModelGroupProperties?.trainingJobs,
    aspects.mlFeatureProperties?.sources,
    aspects.mlPrimaryKeyProperties?.sources,
    aspects.mlFeatureTableProperties?.mlFeatures,
    aspects.mlFeatureTableProperties?.mlPrimaryKeys,
    chart?.inputs?.map((input) => input.string),
    chart?.inputEdges,
    dashboard?.charts,
    dashboard?.chartEdges,
    dashboard?.datasets,
    dashboard?.datasetEdges,
    dashboard?.dashboards,
  );
}

/** What a job or a run says that it writes. */
export function outputsOf({ dataJobInputOutput: job, dataProcessInstanceOutput: run }: Partial<Aspects>): string[] {
  return sortedUrns(job?.outputDatasets, job?.outputDatasetEdges, run?.outputs, run?.outputEdges);
}

export interface ColumnEdge {
  from: { entity: string; path: string };
  to: { entity: string; path: string };
}

/** Column lineage that a dataset or a job declares. */
export function columnEdgesOf({ upstreamLineage, dataJobInputOutput }: Partial<Aspects>): ColumnEdge[] {
  const columns = (urns: string[] = []): ColumnEdge["from"][] => urns.flatMap((urn) => parseColumnUrn(urn) ?? []);
  return ((upstreamLineage ?? dataJobInputOutput)?.fineGrainedLineages ?? []).flatMap((lineage) =>
    columns(lineage.downstreams).flatMap((to) => columns(lineage.upstreams).map((from) => ({ from, to }))),
  );
}
