import { join } from "node:path";
import { range } from "es-toolkit";
import { describe, expect, it, onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { datasetUrn, nameOf } from "../../src/datahub/urn.ts";
import { diagnose } from "../../src/diagnosis/diagnose.ts";
import { walkDownstream } from "../../src/diagnosis/lineage/downstream.ts";
import { featuresReached, propagate } from "../../src/diagnosis/lineage/impact.ts";
import { walkUpstream } from "../../src/diagnosis/lineage/upstream.ts";
import { type SandboxOptions, startSandbox } from "../../src/sandbox/server.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { column, derivations, entry, STAMP, schema, table, upstreams } from "../support/catalog.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";

const model = (name: string) => `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${name},PROD)`;
const feature = (name: string) => `urn:li:mlFeature:(shop,${name})`;
const job = (name: string) => `urn:li:dataJob:(urn:li:dataFlow:(airflow,shop,prod),${name})`;
const dbt = (name: string) => datasetUrn("dbt", name);
const [MODEL, RUN] = [model("m"), "urn:li:dataProcessInstance:run"];
const DUE = { date: "2026-06-18" };

const reads = (urn: string, ...inputs: string[]) => entry(urn, "upstreamLineage", upstreams(...inputs));
const runs = (name: string, inputDatasets: string[], outputDatasets: string[]) =>
  entry(job(name), "dataJobInputOutput", { inputDatasets, outputDatasets });
const twins = (name: string) => [
  entry(dbt(name), "siblings", { siblings: [table(name)], primary: true }),
  entry(table(name), "siblings", { siblings: [dbt(name)], primary: false }),
];
const fedBy = (urn: string, sources: Record<string, string[]>) => [
  entry(urn, "mlModelProperties", { mlFeatures: Object.keys(sources).map(feature) }),
  ...Object.entries(sources).map(([name, tables]) => entry(feature(name), "mlFeatureProperties", { sources: tables })),
];

async function catalog(proposals: object[], diagnosis = {}, options: SandboxOptions = {}) {
  const sandbox = await startSandbox({ proposals, indexLagMs: 3_600_000, ...options });
  const config = parseConfig({ datahub: { server: sandbox.url }, diagnosis });
  const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
  onTestFinished(() => sources.datahub.close().then(sandbox.close));
  const inputs = async (subject = MODEL, how = {}) =>
    Object.fromEntries(
      (await walkUpstream(subject, sources, how)).tables.map(({ urn, inputs }) => [nameOf(urn), inputs.map(nameOf)]),
    );
  return { sandbox, sources, inputs, calls: () => Object.values(sandbox.requests).reduce((a, b) => a + b, 0) };
}

describe("the upstream walk", () => {
  it("looks through jobs, and ends at diamonds, cycles and self-references", async () => {
    const { inputs } = await catalog([
      ...fedBy(MODEL, { f: [table("mart")] }),
      runs("build", [table("left"), table("right"), table("mart")], [table("mart")]),
      reads(table("left"), table("raw"), table("left")),
      reads(table("right"), table("raw")),
      reads(table("raw"), table("mart")),
    ]);
    expect(await inputs()).toEqual({ mart: ["left", "right"], left: ["raw"], right: ["raw"], raw: ["mart"] });
  });

  const dbtProject = [
    ...["mart", "staging", "raw"].flatMap(twins),
    reads(table("mart"), dbt("mart")),
    reads(dbt("mart"), dbt("ephemeral")),
    reads(dbt("ephemeral"), dbt("staging")),
    reads(dbt("staging"), dbt("raw")),
    reads(dbt("raw"), table("raw")),
    ...fedBy(MODEL, { f: [dbt("mart")] }),
  ];

  it("takes a dbt model or source for its sibling, and looks through an ephemeral one", async () => {
    const { inputs } = await catalog(dbtProject);
    expect(await inputs()).toEqual({ mart: ["staging"], staging: ["raw"], raw: [] });
    expect((await inputs(table("staging"), { nearestTables: true })).staging).toEqual(["raw"]);
  });

  it("follows training data, a run that names the model, and a dashboard's charts", async () => {
    const [dashboard, chart] = ["urn:li:dashboard:(looker,d)", "urn:li:chart:(looker,c)"];
    const about = { title: "t", description: "", lastModified: { created: STAMP, lastModified: STAMP } };
    const { inputs } = await catalog([
      entry(MODEL, "mlModelTrainingData", { trainingData: [{ dataset: table("labels") }] }),
      entry(RUN, "dataProcessInstanceOutput", { outputs: [], outputEdges: [{ destinationUrn: MODEL }] }),
      entry(RUN, "dataProcessInstanceInput", {
        inputs: [],
        inputEdges: [{ destinationUrn: datasetUrn("mlflow", "copy") }],
      }),
      reads(datasetUrn("mlflow", "copy"), table("samples")),
      entry(dashboard, "dashboardInfo", { ...about, charts: [chart] }),
      entry(chart, "chartInfo", { ...about, inputs: [{ string: datasetUrn("looker", "explore") }] }),
      reads(datasetUrn("looker", "explore"), table("sales")),
    ]);
    expect([await inputs(), await inputs(dashboard)]).toEqual([{ labels: [], samples: [] }, { sales: [] }]);
  });

  it("stops where a stream or a configured boundary lands, and goes through an export", async () => {
    const [topic, exported] = [datasetUrn("kafka", "trips"), datasetUrn("s3", "export")];
    const { sources } = await catalog(
      [
        ...fedBy(MODEL, { f: [exported] }),
        reads(exported, table("raw")),
        reads(table("raw"), topic, table("erp.gl")),
        reads(topic, table("app")),
      ],
      { boundaries: ["erp.*"] },
    );
    expect((await walkUpstream(MODEL, sources)).tables).toMatchObject([
      { urn: table("raw"), inputs: [], outside: [topic, table("erp.gl")] },
    ]);
  });

  it("believes aspects over an index that lags, and leaves out what is soft-deleted", async () => {
    const { sandbox, inputs } = await catalog([
      ...fedBy(MODEL, { f: [table("mart")] }),
      runs("old", [table("retired")], [table("mart")]),
      reads(table("mart"), table("deleted"), table("raw")),
      entry(table("deleted"), "status", { removed: true }),
    ]);
    sandbox.ingest([runs("old", [table("retired")], [])]);
    expect(await inputs()).toEqual({ mart: ["raw"], raw: [] });
  });

  it("reads v2 field paths as columns", async () => {
    const paths = [
      "[version=2.0].[type=struct].buyer",
      "[version=2.0].[type=struct].buyer.[type=int].id",
      "[version=2.0].[type=int].total",
    ];
    const { sources } = await catalog([
      entry(
        table("t"),
        "schemaMetadata",
        schema(Object.fromEntries(paths.map((path) => [path, "x"])), { primaryKeys: [paths[2]] }),
      ),
    ]);
    expect((await walkUpstream(table("t"), sources)).tables).toMatchObject([
      { columns: [{ name: "buyer" }, { name: "total" }], key: ["total"] },
    ]);
  });

  it("pages through a wide fan-in, and makes no more calls for 150 branches than for 2", async () => {
    const fan = (width: number) =>
      catalog([
        ...fedBy(MODEL, { f: [table("mart")] }),
        ...range(width).map((n) => runs(`load${n}`, [table(`raw${n}`)], [table("mart")])),
      ]);
    const [narrow, wide, paged] = [await fan(2), await fan(150), await fan(620)];
    const found = await Promise.all([narrow, wide, paged].map(async ({ inputs }) => (await inputs()).mart.length));
    expect([found, wide.calls()]).toEqual([[2, 150, 620], narrow.calls()]);
  });

  it.each([
    ["a model with no lineage", [entry(MODEL, "mlModelProperties", {})], {}, "no lineage"],
    ["a feature with no source", fedBy(MODEL, { f: [] }), {}, "which table"],
    ["a database with no connection", fedBy(MODEL, { f: [table("t")] }), {}, "no connection serves t on postgres"],
    ["a walk that is too deep", dbtProject, { max_depth: 3 }, "max_depth"],
    ["a walk that is too wide", dbtProject, { max_entities: 4 }, "max_entities"],
  ])("is inconclusive for %s", async (_name, proposals, settings, why) => {
    const { sources } = await catalog(proposals, settings);
    expect((await diagnose(MODEL, DUE, sources)).diagnosis).toMatchObject({
      verdict: "inconclusive",
      summary: expect.stringContaining(why),
    });
  });

  it("refuses what is no URN, has no lineage or does not exist", async () => {
    const { inputs } = await catalog([]);
    await expect(inputs("my-model")).rejects.toThrow("is not a URN");
    await expect(inputs("urn:li:tag:pii")).rejects.toThrow("has no lineage");
    await expect(inputs(MODEL)).rejects.toThrow(`DataHub has no ${MODEL}`);
  });

  it("shows DataHub's last write and row count for a table with no connection, and clears nothing", async () => {
    const timestampMillis = Date.parse("2026-06-18T06:30:00Z");
    const operation = { timestampMillis, lastUpdatedTimestamp: timestampMillis, operationType: "INSERT" };
    const { sources } = await catalog(
      [
        ...fedBy(MODEL, { f: [table("a")] }),
        entry(table("a"), "operation", operation),
        entry(table("a"), "datasetProfile", { timestampMillis, rowCount: 12 }),
      ],
      {},
      { indexLagMs: 0 },
    );
    const { verdict, evidence } = (await diagnose(MODEL, DUE, sources)).diagnosis;
    expect([verdict, evidence.at(-1)?.state]).toEqual(["inconclusive", "unprobed"]);
    expect(evidence.at(-1)?.why).toContain("a write at 2026-06-18 06:30 UTC, and 12 rows at 2026-06-18 06:30 UTC");
  });

  it("finds the features that a column reaches", async () => {
    const [raw, mart] = [table("raw"), table("mart")];
    const { sources } = await catalog([
      ...fedBy(MODEL, { avg_fare: [mart], avg_tip: [mart], blend: [mart], other: [table("other")] }),
      entry(raw, "schemaMetadata", schema({ fare: "REAL", tip: "REAL" })),
      entry(mart, "schemaMetadata", schema({ avg_fare: "REAL", avg_tip: "REAL" })),
      entry(mart, "upstreamLineage", {
        ...upstreams(raw),
        ...derivations([column(raw, "fare"), column(mart, "avg_fare")], [column(raw, "tip"), column(mart, "avg_tip")]),
      }),
    ]);
    const lineage = await walkUpstream(MODEL, sources);
    const reached = (name: string | null) =>
      featuresReached(lineage, [
        propagate(lineage.tables, raw, name ? { rows: null, columns: [name] } : { rows: "missing", columns: [] }),
      ]).map(nameOf);
    expect([reached("fare"), reached(null)]).toEqual([
      ["avg_fare", "blend"],
      ["avg_fare", "avg_tip", "blend"],
    ]);
  });
});

describe("the downstream walk", () => {
  it("goes through jobs, siblings, features and runs to every model, and not into deleted ones", async () => {
    const { sources } = await catalog([
      runs("build", [table("raw")], [table("mart")]),
      reads(table("raw"), table("source"), table("mart")),
      ...twins("mart"),
      ...fedBy(MODEL, { f: [dbt("mart")] }),
      ...fedBy(model("retired"), { f: [dbt("mart")] }),
      entry(model("retired"), "status", { removed: true }),
      entry(RUN, "dataProcessInstanceInput", { inputs: [], inputEdges: [{ destinationUrn: table("mart") }] }),
      entry(model("trained"), "mlModelProperties", { trainingJobs: [RUN] }),
    ]);
    const models = [MODEL, model("trained")];
    const urns = [job("build"), table("mart"), dbt("mart"), feature("f"), RUN, ...models].sort();
    expect(await walkDownstream(table("raw"), sources)).toEqual({ urns, models, parents: [], truncated: false });
  });
});

describe.skipIf(!hasShared())("on the output of DataHub's own sources", () => {
  const sample = (name: string, ...more: object[]) =>
    catalog(more, {}, { load: [join(SHARED_DIR, "datahub/samples", name)] });

  it("MLflow's model leads to its run, and on to the run's input if it logged one", async () => {
    const [trained, run] = [model("test-model_1"), "urn:li:dataProcessInstance:2666299269d6ebea994d5ec0c29e3aca"];
    const { sandbox, sources, inputs } = await sample("mlflow.json");
    expect((await diagnose(trained, DUE, sources)).diagnosis).toMatchObject({
      verdict: "inconclusive",
      edges: [{ upstream: run, downstream: trained }],
    });
    sandbox.ingest([
      entry(run, "dataProcessInstanceInput", { inputs: [], inputEdges: [{ destinationUrn: table("t") }] }),
    ]);
    expect(await inputs("urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,test-model,PROD)")).toEqual({ t: [] });
  });

  it("Feast's feature table leads to its features, and they to sources outside the warehouse", async () => {
    const { sources } = await sample("feast.json");
    const { diagnosis } = await diagnose(
      "urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,feature_store.transformed_conv_rate)",
      DUE,
      sources,
    );
    expect(diagnosis.verdict).toBe("inconclusive");
    expect(diagnosis.evidence.slice(1).map(({ name, state }) => `${name} ${state}`)).toEqual([
      "conv_rate_plus_val1 pass-through",
      "conv_rate_plus_val2 pass-through",
      "data.driver_stats_with_string.parquet boundary",
      "vals_to_add boundary",
    ]);
  });
});
