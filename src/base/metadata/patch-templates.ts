import { type Aspect, SYSTEM_ACTOR } from "./aspect.ts";
import { COLUMN_LINEAGE, keyedBy, type ListCodec, type Lists, type Quirks } from "./patch-lists.ts";

export interface Template {
  lists?: Lists;
  /** What a patch starts from when the aspect does not exist yet, beside empty lists. */
  initial?: Aspect;
}

/** The aspects that GMS can patch without being told their keys. */
export function templateFor(aspectName: string, quirks: Quirks): Template | undefined {
  const by = (...keys: string[]): ListCodec => keyedBy(keys, quirks);
  const source = quirks.keysBySource ? ["attribution␟source"] : [];
  const stamp = { time: Date.now(), actor: SYSTEM_ACTOR };
  const stamps = { created: stamp, lastModified: stamp };
  const [texts, edges] = [by(), by("destinationUrn")];
  const [globalTags, glossaryTerms] = [{ tags: by("tag", ...source) }, { terms: by("urn", ...source) }];
  const untitled = { title: "", description: "", lastModified: stamps };
  const templates: Record<string, Template | false> = {
    globalTags: { lists: globalTags },
    glossaryTerms: { lists: glossaryTerms, initial: { auditStamp: stamp } },
    structuredProperties: { lists: { properties: by("propertyUrn", ...source) } },
    ownership: { lists: { owners: by("owner", "type") }, initial: { lastModified: stamp } },
    domains: { lists: { domains: texts } },
    siblings: { lists: { siblings: texts }, initial: { primary: false } },
    upstreamLineage: { lists: { upstreams: by("dataset"), fineGrainedLineages: COLUMN_LINEAGE } },
    editableSchemaMetadata: {
      lists: { editableSchemaFieldInfo: keyedBy(["fieldPath"], quirks, { globalTags, glossaryTerms }) },
      initial: stamps,
    },
    datasetProperties: { lists: { tags: texts }, initial: { customProperties: {} } },
    dataFlowInfo: { initial: { customProperties: {} } },
    dataJobInfo: { initial: { customProperties: {} } },
    dataJobInputOutput: {
      lists: {
        ...{ inputDatajobEdges: edges, inputDatasetEdges: edges, outputDatasetEdges: edges },
        ...{ inputDatasetFields: texts, outputDatasetFields: texts, fineGrainedLineages: COLUMN_LINEAGE },
      },
      initial: { inputDatajobs: [], inputDatasets: [], outputDatasets: [] },
    },
    dataProductProperties: { lists: { assets: edges } },
    chartInfo: { lists: { inputEdges: edges, inputs: texts }, initial: untitled },
    dashboardInfo: {
      lists: { chartEdges: edges, datasetEdges: edges, dashboards: edges, datasets: texts, charts: texts },
      initial: untitled,
    },
    editableDatasetProperties: {},
    editableContainerProperties: {},
    editableMlModelGroupProperties: {},
    status: !quirks.fewerTemplates && {},
    documentation: !quirks.fewerTemplates && { lists: { documentations: by("attribution␟source") } },
  };
  return templates[aspectName] || undefined;
}
