import { afterAll, beforeAll, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { NameResolver } from "../../src/datahub/name-resolver.ts";
import { resolveSubject } from "../../src/datahub/subjects.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { policyOf } from "../../src/metrics/limits.ts";
import { ModelNames } from "../../src/metrics/model-names.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { definition, entry, STAMP, schema, table } from "../support/catalog.ts";
import { deploymentUrn, groupUrn, modelUrn, version } from "../support/models.ts";

const [VERTEX, ENDPOINT] = [groupUrn("p.model_group.4711", "vertexai"), deploymentUrn("p.endpoint.99", "vertexai")];
const [DASHBOARD, FEATURE] = ["urn:li:dashboard:(looker,dashboards.7)", "urn:li:mlFeature:(trips,avg_fare)"];
const TWINS = [groupUrn("eta", "mlflow", "DEV"), groupUrn("eta")];
const TERM = "urn:li:glossaryTerm:3f2a";

let gms: Sandbox;
let datahub: DataHub;
beforeAll(async () => {
  gms = await startSandbox({
    proposals: [
      ...[1, 2].flatMap((number) => version("fares", number)),
      ...version("churn", 1),
      ...[table("ml.churn"), table("shop.orders")].map((urn) => entry(urn, "schemaMetadata", schema({ id: "INT" }))),
      ...[...TWINS, FEATURE, deploymentUrn("quotes"), deploymentUrn("fares")].map((urn) => entry(urn, "status", {})),
      entry("urn:li:dataJob:(urn:li:dataFlow:(airflow,shop,prod),orders)", "status", {}),
      ...["fares", "shop.orders"].map((name) => entry(datasetUrn("mlflow", name), "status", {})),
      entry(VERTEX, "mlModelGroupProperties", { name: "Demand v1.2 (EU/US)" }),
      entry(ENDPOINT, "mlModelDeploymentProperties", { customProperties: { displayName: "Demand live" } }),
      entry(DASHBOARD, "dashboardInfo", {
        title: "Weekly revenue",
        description: "",
        lastModified: { created: STAMP, lastModified: STAMP },
      }),
      entry(TERM, "glossaryTermInfo", { ...definition("Ordered in the last month."), name: "Active user" }),
      entry(groupUrn("retired"), "status", { removed: true }),
    ],
  });
  await gms.settle();
  datahub = new DataHub(parseConfig({ datahub: { server: gms.url } }));
});
afterAll(() => Promise.all([datahub.close(), gms.close()]));

test.each([
  [" Fares\n", "any", groupUrn("fares")],
  ["fares_2", "any", modelUrn("fares_2")],
  ["quotes", "measured", deploymentUrn("quotes")],
  ["demand v1.2 (eu/us)", "model", VERTEX],
  ["Demand live", "model", ENDPOINT],
  ["weekly revenue", "measured", DASHBOARD],
  ["avg_fare", "any", FEATURE],
  ['"shop"."orders"', "any", table("shop.orders")],
  ["orders", "any", table("shop.orders")],
  ["churn", "measured", groupUrn("churn")],
  ["churn", "table", table("ml.churn")],
])("%j, looked for as %s, is %s", async (name, scope, urn) => {
  expect(await resolveSubject(datahub, name, scope)).toBe(urn);
});

test("a name that fits several things lists them all", async () => {
  await expect(resolveSubject(datahub, "eta", "measured")).rejects.toMatchObject({ candidates: TWINS });
  await expect(resolveSubject(datahub, "churn", "any")).rejects.toMatchObject({
    candidates: [table("ml.churn"), groupUrn("churn")],
    message: expect.stringContaining(table("ml.churn")),
  });
});

test.each([
  ["retired", "finds no model named retired"],
  ["orders", "finds no model named orders"],
  ["...", "finds no model named ..."],
  ["urn:li:mlModel:(fares", "a whole DataHub URN"],
  [" ", "must not be empty"],
])("%j is refused as a model", async (name, message) => {
  await expect(resolveSubject(datahub, name, "model")).rejects.toThrow(message);
});

test("a memory may name a model or a term, and a table of the same name comes first", async () => {
  const resolved = await new NameResolver(datahub).resolve(["fares", "active user", "churn"]);
  expect(resolved).toEqual([groupUrn("fares"), TERM, table("ml.churn")]);
});

test("a rule for a version outranks its group's, which outranks a general one", async () => {
  const rules = [
    { metric: "mape", model: "fares_2", above: 3 },
    { metric: "mape", model: "Fares", above: 2 },
    { metric: "mape", model: "Demand v1.2 (EU/US)", above: 4 },
    { metric: "mape", above: 1 },
  ];
  const names = new ModelNames(datahub, parseConfig({ datahub: { server: gms.url }, metrics: { rules } }).metrics);
  const limitOf = async (urn) => policyOf(await names.settingsFor(urn), urn, "mape").fixed.above;
  const models = [modelUrn("fares_2"), modelUrn("fares_1"), groupUrn("fares"), VERTEX, modelUrn("churn_1")];
  expect(await Promise.all(models.map(limitOf))).toEqual([3, 2, 2, 4, 1]);
});
