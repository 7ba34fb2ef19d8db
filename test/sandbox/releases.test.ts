import { expect, test } from "vitest";
import { documentInfo, entityPath, entry, rig } from "./rig.ts";

const NOTE = "urn:li:document:note";
const urnOf = (name: string): string => `urn:li:structuredProperty:${name}`;

const definition = (qualifiedName: string, extra: object = {}): object =>
  entry(urnOf(qualifiedName), "propertyDefinition", {
    qualifiedName,
    valueType: "urn:li:dataType:datahub.string",
    entityTypes: ["urn:li:entityType:datahub.document"],
    ...extra,
  });

test.each([
  ["1.6", 200],
  ["1.7", 422],
  ["1.8", 422],
])("in %s, a property whose search field is taken gets %i", async (mode, status) => {
  const gms = await rig({ mode, proposals: [definition("team.owner")] });
  const statusOf = async (proposal: object): Promise<number> => (await gms.write([proposal])).status;
  expect(await statusOf(definition("team.owner", { description: "An update." }))).toBe(200);
  expect(await statusOf(definition("team_owner"))).toBe(status);

  await gms.write([entry(urnOf("team.owner"), "status", { removed: true })]);
  expect((await gms.call("DELETE", entityPath(urnOf("team.owner")))).status).toBe(200);
  await gms.settle();
  expect(await statusOf(definition("team.owner"))).toBe(status);
  expect(await statusOf(definition("team.owner", { version: "20270101000000" }))).toBe(200);
});

test.each([
  ["1.7", "", 200],
  ["1.8", "", 400],
  ["1.8", "/propertyDefinition", 400],
])("in %s, deleting an active property%s gets %i", async (mode, aspect, status) => {
  const gms = await rig({ mode, proposals: [definition("team")] });
  expect((await gms.call("DELETE", entityPath(urnOf("team"), aspect))).status).toBe(status);
  expect(gms.entity(urnOf("team"))?.propertyDefinition !== undefined).toBe(status === 400);
});

test.each([
  ["1.6", 200],
  ["1.7", 422],
])("in %s, a value too long for the search index gets %i", async (mode, status) => {
  const gms = await rig({
    mode,
    proposals: [definition("team"), entry(NOTE, "documentInfo", documentInfo("A note."))],
  });
  const assign = async (string: string): Promise<number> => {
    const properties = [{ propertyUrn: urnOf("team"), values: [{ string }] }];
    return (await gms.write([entry(NOTE, "structuredProperties", { properties })])).status;
  };
  expect([await assign("é".repeat(16_383)), await assign("é".repeat(16_384))]).toEqual([200, status]);
});

test.each([
  ["1.7", 200],
  ["1.8", 403],
])("in %s, creating a property with EDIT_ENTITY alone gets %i", async (mode, status) => {
  const info = { state: "ACTIVE", privileges: ["EDIT_ENTITY"], actors: { allUsers: true } };
  const gms = await rig({
    mode,
    proposals: [definition("old"), entry("urn:li:dataHubPolicy:edit", "dataHubPolicyInfo", info)],
  });
  const asAnn = async (proposal: object): Promise<number> =>
    (await gms.write([proposal], { headers: { "x-datahub-actor": "urn:li:corpuser:ann" } })).status;
  expect([await asAnn(definition("old", { description: "Edited." })), await asAnn(definition("new"))]).toEqual([
    200,
    status,
  ]);
});
