import { expect, it } from "vitest";
import { entityPath, entry, ORDERS, rig, STAMP, table, upstreams } from "./rig.ts";

const INCIDENT = "urn:li:incident:late";
const TIER = "urn:li:structuredProperty:tier";
const dbt = (name: string): string => table(name).replace("postgres", "dbt");

const incident = (state: string): object =>
  entry(INCIDENT, "incidentInfo", {
    type: "FRESHNESS",
    entities: [ORDERS],
    status: { state, lastUpdated: STAMP },
    created: STAMP,
  });

it("pairs a dbt source with its table, but not a model with its input, nor a table with two nodes", async () => {
  const gms = await rig();
  await gms.write([
    entry(dbt("raw"), "upstreamLineage", upstreams(table("raw"))),
    entry(dbt("raw"), "subTypes", { typeNames: ["Source"] }),
    entry(dbt("model"), "upstreamLineage", upstreams(table("input"))),
    entry(ORDERS, "upstreamLineage", upstreams(dbt("a"), dbt("b"))),
  ]);
  await gms.settle();
  expect(gms.urns().filter((urn) => gms.entity(urn).siblings)).toEqual([dbt("raw"), table("raw")]);
});

it("sums incidents up on their table, and so brings back a table that was deleted", async () => {
  const gms = await rig();
  await gms.write([incident("ACTIVE")]);
  await gms.settle();
  expect(gms.entity(ORDERS).incidentsSummary.activeIncidentDetails).toMatchObject([{ urn: INCIDENT }]);
  gms.delete(ORDERS);
  await gms.write([incident("RESOLVED")]);
  await gms.settle();
  expect(gms.entity(ORDERS).incidentsSummary).toMatchObject({
    activeIncidentDetails: [],
    resolvedIncidentDetails: [{ urn: INCIDENT }],
  });
});

it("hides the values of a soft-deleted property, and removes those of a deleted one", async () => {
  const definition = { qualifiedName: "tier", valueType: "urn:li:dataType:datahub.string", entityTypes: [] };
  const properties = [{ propertyUrn: TIER, values: [{ string: "gold" }] }];
  const gms = await rig({
    proposals: [entry(TIER, "propertyDefinition", definition), entry(ORDERS, "structuredProperties", { properties })],
  });
  await gms.write([entry(TIER, "status", { removed: true })]);
  const { body } = await gms.call("GET", entityPath(ORDERS, "/structuredProperties"));
  expect([body.value, gms.entity(ORDERS).structuredProperties]).toEqual([{ properties: [] }, { properties }]);
  gms.delete(TIER);
  await gms.settle();
  expect(gms.entity(ORDERS).structuredProperties).toEqual({ properties: [] });
});

it("accepts a timeseries value with no timestamp, and loses it in the indexer", async () => {
  const gms = await rig();
  expect((await gms.write([entry(ORDERS, "operation", { operationType: "INSERT" })])).status).toBe(200);
  await gms.settle();
  expect([gms.timeseries(ORDERS, "operation"), gms.failures]).toEqual([[], [expect.stringContaining("timestamp")]]);
});
