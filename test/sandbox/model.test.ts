import { expect, it } from "vitest";
import { parsePdl } from "../../scripts/pdl.ts";
import { entitySpecs, MODEL } from "../../src/sandbox/model/registry.ts";
import { entry, ORDERS, patch, rig, STAMP, schema } from "./rig.ts";

const NOTEBOOK = "urn:li:notebook:(querybook,7)";

it("has a record for every aspect, and a definition for every type that a field names", () => {
  const aspects = [...entitySpecs("1.6").values()].flatMap((spec) => [...spec.aspects]);
  expect(aspects.filter((name) => !MODEL.records[MODEL.aspects[name]?.record])).toEqual([]);
  const named = Object.values({ ...MODEL.records, ...MODEL.unions }).flatMap(Object.values);
  const types = named.map((type) => type.replace(/[[\]{}?]+$/, "")).filter((type) => type.includes("."));
  expect(types.filter((type) => !(MODEL.records[type] ?? MODEL.enums[type] ?? MODEL.unions[type]))).toEqual([]);
});

it("stores an entity that Vigil never reads, without the fields that DataHub lacks", async () => {
  const gms = await rig();
  const info = { title: "Fares", changeAuditStamps: { created: STAMP } };
  await gms.write([entry(NOTEBOOK, "notebookInfo", { ...info, changeAuditStamps: { created: STAMP, colour: 1 } })]);
  expect(gms.entity(NOTEBOOK)).toMatchObject({ notebookKey: { notebookTool: "querybook", notebookId: "7" } });
  expect(gms.entity(NOTEBOOK).notebookInfo).toEqual(info);
});

it.each([
  ["/title", entry(NOTEBOOK, "notebookInfo", { changeAuditStamps: {} })],
  ["/customProperties/a", entry(ORDERS, "datasetProperties", { customProperties: { a: 1 } })],
  ["/platformSchema", entry(ORDERS, "schemaMetadata", schema({}, { platformSchema: { gadget: {} } }))],
  ["/owners/0/type", entry(ORDERS, "ownership", { owners: [{ owner: STAMP.actor, type: "BOSS" }] })],
  ["/upstreams/0/dataset", entry(ORDERS, "upstreamLineage", { upstreams: [{ dataset: NOTEBOOK, type: "COPY" }] })],
])("refuses an aspect that is wrong at %s", async (path, invalid) => {
  const reply = await (await rig()).write([invalid]);
  expect(reply).toMatchObject({ status: 422, body: { message: expect.stringContaining(`:: ${path} ::`) } });
});

it("lets a test's own entries leave out required fields", async () => {
  const view = entry(ORDERS, "viewProperties", { viewLogic: "select 1" });
  const gms = await rig({ proposals: [view] });
  expect([gms.entity(ORDERS).viewProperties, (await gms.write([view])).status]).toEqual([view.aspect.json, 422]);
});

it("patches a list of URNs, and a tag of one column", async () => {
  const gms = await rig();
  const add = (aspect: string, path: string, value: unknown) => patch(ORDERS, aspect, [{ op: "add", path, value }]);
  const column = (tag: string) => ({ fieldPath: "id", globalTags: { tags: [{ tag }] } });
  await gms.write([
    add("domains", "/domains/urn:li:domain:a", "urn:li:domain:a"),
    entry(ORDERS, "editableSchemaMetadata", { editableSchemaFieldInfo: [column("urn:li:tag:a")] }),
    add("editableSchemaMetadata", "/editableSchemaFieldInfo/id/globalTags/tags/urn:li:tag:b", { tag: "urn:li:tag:b" }),
  ]);
  expect(gms.entity(ORDERS)).toMatchObject({
    domains: { domains: ["urn:li:domain:a"] },
    editableSchemaMetadata: {
      editableSchemaFieldInfo: [{ globalTags: { tags: [{ tag: "urn:li:tag:a" }, { tag: "urn:li:tag:b" }] } }],
    },
  });
});

it("reads a schema's includes, defaults, inline types and annotations", () => {
  const declarations = parsePdl(`namespace a import b.Base
    /** A note. */ @Aspect = { "name": "note" }
    record Note includes Base { kind: enum Kind { @deprecated OLD, NEW } = "NEW"  refs: map[string, array[Note]] }`);
  expect(Object.fromEntries(declarations)).toMatchObject({
    "a.Kind": { symbols: ["OLD", "NEW"] },
    "a.Note": {
      annotations: { Aspect: { name: "note" } },
      includes: ["b.Base"],
      fields: [
        { name: "kind", type: "a.Kind", optional: true },
        { name: "refs", type: { map: { array: "a.Note" } }, optional: false },
      ],
    },
  });
});
