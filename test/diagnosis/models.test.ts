import { describe, expect, it, onTestFinished } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { ENGINE_OF_SCHEME } from "../../src/config/warehouses.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { updateLink } from "../../src/datahub/links.ts";
import { currentOwners } from "../../src/datahub/owners.ts";
import { datasetUrn, nameOf } from "../../src/datahub/urn.ts";
import { diagnose } from "../../src/diagnosis/diagnose.ts";
import { connectionAdvice } from "../../src/diagnosis/lineage/advice.ts";
import { walkDownstream } from "../../src/diagnosis/lineage/downstream.ts";
import { walkUpstream } from "../../src/diagnosis/lineage/upstream.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { entry, owners, schema, table, upstreams, user } from "../support/catalog.ts";
import { deploymentUrn, groupUrn, modelUrn, version } from "../support/models.ts";

const [GROUP, LIVE] = [groupUrn("fares"), deploymentUrn("quotes%28eu%29+1")];
const [OLD, NEW] = [table("shop.old"), table("shop.new")];
const TABLES = [OLD, NEW].map((urn) => entry(urn, "schemaMetadata", schema({ fare: "REAL", tip: "REAL" })));

function trained(number, dataset, options = {}) {
  const run = `urn:li:dataProcessInstance:run${number}`;
  return [
    entry(run, "dataProcessInstanceInput", { inputs: [], inputEdges: [{ destinationUrn: dataset }] }),
    ...version("fares", number, { trainingJobs: [run], ...options }),
  ];
}

/** Nothing that is written after the start reaches the indexes, until the test settles the sandbox. */
async function catalog(proposals) {
  const gms = await startSandbox({ proposals: [...TABLES, ...proposals], indexLagMs: 3_600_000 });
  const config = parseConfig({ datahub: { server: gms.url } });
  const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
  onTestFinished(() => sources.datahub.close().then(gms.close));
  return {
    gms,
    sources,
    tablesOf: async (subject, how?) => (await walkUpstream(subject, sources, how)).tables.map(({ urn }) => urn),
    link: (model, ...tables) => updateLink(sources.datahub, { model, actor: user("vigil") }, () => tables),
    judge: async (subject) => (await diagnose(subject, { instant: Date.now() }, sources)).diagnosis,
  };
}

describe("a model group", () => {
  it("leads to the serving version's tables alone, even before a retrain is indexed", async () => {
    const { gms, sources, tablesOf, judge } = await catalog(trained(1, OLD));
    expect(await tablesOf(GROUP)).toEqual([OLD]);
    gms.ingest(trained(2, NEW));
    expect([await tablesOf(GROUP), await tablesOf(GROUP, { at: 1500 })]).toEqual([[NEW], [OLD]]);
    expect((await walkUpstream(GROUP, sources)).trainedAt).toBe(2000);
    gms.ingest(trained(1, OLD, { aliases: ["champion"] }));
    expect(await judge(GROUP)).toMatchObject({
      subjectUrn: GROUP,
      serving: [{ urn: modelUrn("fares_1") }],
      summary: expect.stringMatching(/ Vigil examined fares_1, because it has the alias champion\.$/),
    });
  });

  it("passes over a deleted version, and a deployment that is out of service", async () => {
    const { gms, tablesOf } = await catalog([
      ...[trained(1, OLD, { deployments: [LIVE] }), trained(2, NEW), trained(3, OLD)].flat(),
      entry(modelUrn("fares_3"), "status", { removed: true }),
      entry(LIVE, "mlModelDeploymentProperties", { status: "IN_SERVICE" }),
    ]);
    expect(await tablesOf(GROUP)).toEqual([OLD]);
    gms.ingest([entry(LIVE, "mlModelDeploymentProperties", { status: "OUT_OF_SERVICE" })]);
    expect(await tablesOf(GROUP)).toEqual([NEW]);
  });

  it("counts as one model below a table, and lends its owners to its versions", async () => {
    const { sources } = await catalog([
      ...[1, 2, 3].flatMap((number) => trained(number, OLD, { stage: number === 2 ? "production" : "none" })),
      entry(GROUP, "ownership", owners(user("ml"))),
    ]);
    expect(await walkDownstream(OLD, sources)).toMatchObject({ models: [modelUrn("fares_2")], parents: [GROUP] });
    expect((await walkDownstream(OLD, sources, [modelUrn("fares_1")])).models).toEqual([modelUrn("fares_1")]);
    expect(await currentOwners(sources.datahub, modelUrn("fares_3"))).toEqual([user("ml")]);
  });
});

describe("a deployment", () => {
  it("leads to the version that replaced the indexed one, and to each model that it hosts", async () => {
    const { gms, tablesOf, judge } = await catalog([
      ...trained(1, OLD, { deployments: [LIVE] }),
      entry(LIVE, "mlModelDeploymentProperties", {}),
    ]);
    expect(await tablesOf(LIVE)).toEqual([OLD]);
    gms.ingest([...trained(1, OLD), ...trained(2, NEW, { deployments: [LIVE] })]);
    expect(await tablesOf(LIVE)).toEqual([NEW]);
    gms.ingest([entry(modelUrn("tips", "sagemaker"), "mlModelProperties", { deployments: [LIVE] })]);
    await gms.settle();
    expect((await judge(LIVE)).serving.map(({ urn }) => nameOf(urn))).toEqual(["fares_2", "tips"]);
  });
});

describe("a link", () => {
  it("holds at once, and for a version that is ingested later, in both directions", async () => {
    const { gms, sources, tablesOf, link } = await catalog(version("fares", 1));
    const before = gms.entity(modelUrn("fares_1"));
    await link(GROUP, NEW);
    expect([await tablesOf(GROUP), gms.entity(modelUrn("fares_1"))]).toEqual([[NEW], before]);
    await gms.settle();
    gms.ingest([...version("fares", 1), ...version("fares", 2)]);
    expect(await tablesOf(modelUrn("fares_2"))).toEqual([NEW]);
    expect((await walkDownstream(NEW, sources)).models).toEqual([modelUrn("fares_2")]);
    await link(GROUP);
    expect([await tablesOf(modelUrn("fares_1")), (await walkDownstream(NEW, sources)).models]).toEqual([[], []]);
  });

  it("loses no table when two are added at once", async () => {
    const { sources, tablesOf } = await catalog(version("fares", 1));
    const add = (urn) => updateLink(sources.datahub, { model: GROUP, actor: user("vigil") }, (all) => [...all, urn]);
    await Promise.all([add(OLD), add(NEW)]);
    expect(await tablesOf(GROUP)).toEqual([NEW, OLD]);
  });

  it.each([
    ["a data frame with no source", datasetUrn("mlflow", "trips")],
    ["a Vertex AI dataset", datasetUrn("vertexai", "p.dataset.25")],
    ["a source that Feast does not recognise", datasetUrn("unknown", "unknown")],
    ["a table under a name that DataHub does not have", table("new")],
  ])("is advised for %s, and then replaces it", async (_, deadEnd) => {
    const { link, judge } = await catalog(trained(1, deadEnd));
    expect((await judge(GROUP)).nextStep).toContain('"vigil link fares TABLE…"');
    await link(GROUP, NEW);
    expect((await judge(GROUP)).unprobed).toEqual([NEW]);
  });

  it("keeps the columns that the run logged, and the tables that the connector gave", async () => {
    const frame = datasetUrn("mlflow", "trips");
    const { gms, sources, tablesOf, link } = await catalog([
      ...trained(1, frame),
      entry(frame, "schemaMetadata", schema({ fare: "double" })),
    ]);
    await link(GROUP, NEW);
    expect([...(await walkUpstream(GROUP, sources)).reads]).toEqual([[NEW, ["fare"]]]);
    gms.ingest([entry(frame, "upstreamLineage", upstreams(OLD))]);
    expect(await tablesOf(GROUP)).toEqual([NEW, OLD]);
  });
});

describe("advice on a table that no connection serves", () => {
  const shop = { platform: "postgres", url: "postgres://db/shop" };
  const instance = (name) => ({ instance: `urn:li:dataPlatformInstance:(urn:li:dataPlatform:mysql,${name})` });

  it.each([
    [table("shop.public.t"), [], "add a warehouse with platform: postgres, whose url starts with postgres://"],
    [table("eu.shop.public.t"), [], "platform: postgres and platform_instance: eu,"],
    [table("eu.shop.public.t"), [shop], "set platform_instance: eu on the postgres warehouse (it has none)"],
    [table("eu.shop.public.t"), [{ ...shop, platform_instance: "us" }], "set platform_instance: eu on the postgres"],
    [table("shop.public.t"), [{ ...shop, platform_instance: "us" }], "remove platform_instance (us) from"],
    [table("shop.public.t"), [{ ...shop, env: "DEV" }], "remove env: DEV from the postgres warehouse"],
    [table("crm.public.t"), [shop], "whose url reaches crm.public.t"],
    [datasetUrn("teradata", "shop.t"), [shop], "list teradata under diagnosis.boundaries, because Vigil has no driver"],
  ])("for %s with %j, is to %s", (urn, warehouses, advice) => {
    expect(connectionAdvice(urn, undefined, warehouses)).toContain(advice);
  });

  it("takes the platform instance from the catalog, where the name alone cannot show it", () => {
    const entity = { aspects: { dataPlatformInstance: instance("eu") } };
    const advice = connectionAdvice(datasetUrn("mysql", "eu.shop.t"), entity, [{ platform: "mysql" }]);
    expect(advice).toContain("set platform_instance: eu");
  });

  it.each(["glue", "hive", "iceberg", "tidb"])("for %s, names only URL schemes that Vigil takes", (platform) => {
    const advice = connectionAdvice(datasetUrn(platform, "shop.t"), undefined, []);
    const schemes = [...advice.matchAll(/(\w+):\/\//g)].map(([, scheme]) => scheme);
    expect(Object.keys(ENGINE_OF_SCHEME)).toEqual(expect.arrayContaining(schemes));
    expect(advice.includes("add a warehouse")).toBe(schemes.length > 0);
  });
});
