// The metadata that ingesting a project's Postgres, dbt and MLflow would leave in DataHub.
import { createHash } from "node:crypto";
import { isEqual } from "es-toolkit";
import {
  copyLineage,
  datasetUrn,
  type Field,
  modelUrn,
  type Proposal,
  platformUrn,
  proposals,
  schemaMetadata,
  upstreamLineage,
} from "./aspects.ts";
import { DATABASE, type Run, rawCode, refsOf, sourcesOf } from "./dbt.ts";
import { type ParsedSql, parseSql } from "./parse-sql.ts";
import { type DbtNode, type MlModel, named, type Project } from "./project.ts";
import type { WarehouseSchema } from "./warehouse.ts";

/** What the connectors see when they run after one dbt run. */
export interface Ingestion extends Run {
  schema: WarehouseSchema;
}

const noonOf = (day: string): number => Date.parse(`${day}T12:00:00Z`);

function postgresTable(schemaName: string, name: string, { schema, runDate }: Ingestion): Proposal[] {
  const [urn, sibling] = [datasetUrn("postgres", schemaName, name), datasetUrn("dbt", schemaName, name)];
  const [columns, view] = [schema.columns[name], schema.views[name]];
  return proposals(urn, noonOf(runDate), {
    datasetProperties: { customProperties: view ? { is_view: "True" } : {}, name, tags: [] },
    schemaMetadata: schemaMetadata("postgres", `${DATABASE}.${schemaName}.${name}`, columns),
    subTypes: { typeNames: [view ? "View" : "Table"] },
    siblings: { siblings: [sibling], primary: false },
    ...(view && { viewProperties: { materialized: false, viewLogic: view, viewLanguage: "SQL" } }),
    ...(schemaName !== "raw" && { upstreamLineage: copyLineage(sibling, urn, columns) }),
  });
}

function dbtProperties(name: string, id: string, more: Record<string, string>): object {
  const common = { language: "sql", dbt_unique_id: id, dbt_package_name: DATABASE, manifest_adapter: "postgres" };
  return { customProperties: { ...more, ...common }, name, description: "", tags: [] };
}

function dbtSource(name: string, { schema, runDate }: Ingestion): Proposal[] {
  const [urn, sibling] = [datasetUrn("dbt", "raw", name), datasetUrn("postgres", "raw", name)];
  const id = `source.${DATABASE}.raw.${name}`;
  return proposals(urn, noonOf(runDate), {
    subTypes: { typeNames: ["Source"] },
    dataPlatformInstance: { platform: platformUrn("dbt") },
    datasetProperties: dbtProperties(name, id, { node_type: "source", dbt_file_path: "models/sources.yml" }),
    schemaMetadata: schemaMetadata("dbt", id, schema.columns[name]),
    upstreamLineage: copyLineage(sibling, urn, schema.columns[name]),
    siblings: { siblings: [sibling], primary: true },
  });
}

function dbtNode(node: DbtNode, parsed: ParsedSql, { nodes, schema, runDate }: Ingestion): Proposal[] {
  const { name, materialized } = node;
  const urn = datasetUrn("dbt", "analytics", name);
  const type = materialized === "snapshot" ? "snapshot" : "model";
  const id = `${type}.${DATABASE}.${name}`;
  // The connector points at the dbt entity for a source or an ephemeral model, and at the table otherwise.
  const inputUrn = (input: string): string =>
    sourcesOf(node).includes(input)
      ? datasetUrn("dbt", "raw", input)
      : datasetUrn(named(nodes, input).materialized === "ephemeral" ? "dbt" : "postgres", "analytics", input);
  const columns = Object.entries(parsed.columns).map(([column, inputs]) => ({
    to: [urn, column] as Field,
    from: inputs.map(([table, input]): Field => [inputUrn(table), input]),
  }));
  return proposals(urn, noonOf(runDate), {
    subTypes: { typeNames: [type === "snapshot" ? "Snapshot" : "Model"] },
    dataPlatformInstance: { platform: platformUrn("dbt") },
    datasetProperties: dbtProperties(name, id, {
      node_type: type,
      materialization: materialized,
      dbt_file_path: `${type}s/${name}.sql`,
    }),
    ownership: { owners: [{ owner: "urn:li:corpuser:analytics", type: "DATAOWNER" }] },
    schemaMetadata: schemaMetadata("dbt", id, schema.columns[name]),
    upstreamLineage: upstreamLineage("TRANSFORMED", [...refsOf(node), ...sourcesOf(node)].map(inputUrn), columns),
    viewProperties: {
      materialized: materialized !== "view" && materialized !== "ephemeral",
      viewLogic: rawCode(node),
      formattedViewLogic: parsed.formatted,
      viewLanguage: "SQL",
    },
    ...(materialized !== "ephemeral" && {
      siblings: { siblings: [datasetUrn("postgres", "analytics", name)], primary: true },
    }),
  });
}

function mlflowModel({ name, table }: MlModel, trainedOn: string, { schema, runDate }: Ingestion): Proposal[] {
  const run = `urn:li:dataProcessInstance:${createHash("md5").update(name).digest("hex")}`;
  const dataset = datasetUrn("mlflow", "analytics", table);
  const [observed, created] = [noonOf(runDate), { time: noonOf(trainedOn) }];
  const dataPlatformInstance = { platform: platformUrn("mlflow") };
  return [
    ...proposals(dataset, observed, {
      dataPlatformInstance,
      datasetProperties: { customProperties: { "mlflow.data.context": "training" }, tags: [] },
      schemaMetadata: schemaMetadata("mlflow", "", schema.columns[table]),
      upstreamLineage: upstreamLineage("COPY", [datasetUrn("postgres", "analytics", table)]),
    }),
    ...proposals(run, observed, {
      dataPlatformInstance,
      subTypes: { typeNames: ["ML Training Run"] },
      dataProcessInstanceProperties: {
        customProperties: {},
        name,
        created: { ...created, actor: "urn:li:corpuser:ml" },
      },
      dataProcessInstanceInput: { inputs: [], inputEdges: [{ destinationUrn: dataset }] },
      dataProcessInstanceOutput: { outputs: [], outputEdges: [{ destinationUrn: modelUrn(name) }] },
    }),
    ...proposals(modelUrn(name), observed, {
      mlModelProperties: { customProperties: {}, trainingJobs: [run], created, lastModified: created, tags: [] },
    }),
  ];
}

async function ingest(project: Project, trainedOn: string, ingestion: Ingestion): Promise<Proposal[]> {
  const parsed = await parseSql(ingestion, ingestion.schema);
  const stored = ingestion.nodes.filter(({ materialized }) => materialized !== "ephemeral");
  return [
    ...project.sources.flatMap(({ name }) => [...postgresTable("raw", name, ingestion), ...dbtSource(name, ingestion)]),
    ...stored.flatMap(({ name }) => postgresTable("analytics", name, ingestion)),
    ...ingestion.nodes.flatMap((node, index) => dbtNode(node, parsed[index], ingestion)),
    ...project.models.flatMap((model) => mlflowModel(model, trainedOn, ingestion)),
  ];
}

/** The proposals of successive ingestions. An aspect is repeated only when it differs, which makes a new version. */
export async function buildCatalog(project: Project, trainedOn: string, ingestions: Ingestion[]): Promise<Proposal[]> {
  const catalog: Proposal[] = [];
  for (const ingestion of ingestions) {
    for (const proposal of await ingest(project, trainedOn, ingestion)) {
      const { entityUrn, aspectName, aspect } = proposal;
      const latest = catalog.findLast((each) => each.entityUrn === entityUrn && each.aspectName === aspectName);
      if (!isEqual(latest?.aspect, aspect)) catalog.push(proposal);
    }
  }
  return catalog;
}
