import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { partsOf } from "../../src/sandbox/model/urn.ts";
import { documentInfo, entityPath, entry, ORDERS, patch, ROOT, rig, STAMP, table, upstreams } from "./rig.ts";

const TAG = "urn:li:tag:pii";
const DOC = "urn:li:document:a";
const TIER = "urn:li:structuredProperty:tier";
const described = (description, extra) => entry(ORDERS, "datasetProperties", { description }, extra);
const ifVersion = (version) => ({ headers: { "If-Version-Match": version } });
const definition = (extra = {}) =>
  entry(TIER, "propertyDefinition", {
    qualifiedName: "tier",
    valueType: "urn:li:dataType:datahub.string",
    entityTypes: ["urn:li:entityType:datahub.dataset"],
    ...extra,
  });
const assign = (...properties) => entry(ORDERS, "structuredProperties", { properties });
const gold = { propertyUrn: TIER, values: [{ string: "gold" }] };
const addTag = (value) => [{ op: "add", path: `/tags/${TAG}`, value }];

describe.each(["1.5", "1.6"])("writes in %s", (mode) => {
  it.each([
    ["trailing whitespace", "urn:li:tag:pii "],
    ["a raw comma", "urn:li:tag:a,b"],
    ["a raw parenthesis", table("f(x)")],
    ["the unit separator", "urn:li:tag:a␟b"],
    ["a missing component", "urn:li:dataset:(urn:li:dataPlatform:postgres,orders)"],
    ["an unknown environment", ORDERS.replace("PROD", "LIVE")],
    ["over 512 bytes once encoded", `urn:li:tag:${"é".repeat(90)}`],
  ])("answers success and skips a URN with %s", async (_, urn) => {
    const gms = await rig({ mode });
    const reply = await gms.write([entry(urn, "status", {}), entry(TAG, "status", {})]);
    expect(reply.body).toEqual({ value: "success" });
    expect(gms.urns()).toEqual([TAG]);
    const openapi = await gms.call("POST", "/openapi/v3/entity/generic", { tag: [{ urn, status: { value: {} } }] });
    expect(openapi.status).toBe(400);
  });

  it.each([
    ["a missing required field", entry(DOC, "documentInfo", { title: "x" })],
    ["a null in an optional field", entry(DOC, "documentInfo", documentInfo("x", { title: null }))],
    ["an aspect that the type lacks", entry(DOC, "deprecation", {})],
    [
      "a column as a related asset",
      entry(DOC, "documentInfo", documentInfo("x", { relatedAssets: [{ asset: `urn:li:schemaField:(${ORDERS},a)` }] })),
    ],
    [
      "an incident on a feature",
      entry("urn:li:incident:a", "incidentInfo", {
        type: "FRESHNESS",
        entities: ["urn:li:mlFeature:(a,b)"],
        status: { state: "ACTIVE", lastUpdated: STAMP },
        created: STAMP,
      }),
    ],
  ])("refuses the whole batch for %s", async (_, bad) => {
    const gms = await rig({ mode });
    expect((await gms.write([described("fine"), bad])).status).toBe(422);
    expect(gms.urns()).toEqual([]);
  });

  it("creates a missing entity with its default aspects, even one just deleted", async () => {
    const gms = await rig({ mode, proposals: [described("old")] });
    await gms.call("DELETE", entityPath(ORDERS));
    await gms.write([patch(ORDERS, "globalTags", addTag([{ tag: TAG }]))]);
    const names = ["datasetKey", "browsePathsV2", "dataPlatformInstance", "globalTags"];
    expect(Object.keys(gms.entity(ORDERS))).toEqual(names);
    expect((await gms.events(5)).map((event) => event.aspectName.string)).toEqual(["datasetKey", ...names]);
  });

  it("fails a precondition with 422 on Rest.li and 412 on OpenAPI", async () => {
    const gms = await rig({ mode });
    expect((await gms.write([described("a", ifVersion("-1"))])).status).toBe(200);
    expect((await gms.write([described("b", ifVersion("1"))])).status).toBe(200);
    const late = await gms.write([entry(TAG, "status", {}), described("c", ifVersion("1"))]);
    expect(late.status).toBe(422);
    expect(late.body.message).toContain("Expected version 1, actual version 2");
    const body = [{ urn: ORDERS, datasetProperties: { value: {}, ...ifVersion("1") } }];
    expect((await gms.call("POST", "/openapi/v3/entity/dataset?async=false", body)).status).toBe(412);
    expect(gms.urns()).toEqual([ORDERS]);
  });

  it("keeps a template patch's condition, and loses a generic patch's", async () => {
    const gms = await rig({ mode });
    expect((await gms.write([patch(ORDERS, "globalTags", addTag([{ tag: TAG }]), ifVersion("7"))])).status).toBe(422);
    const generic = { arrayPrimaryKeys: { tags: ["tag"] }, patch: addTag({ tag: TAG }) };
    expect((await gms.write([patch(ORDERS, "globalTags", generic, ifVersion("7"))])).status).toBe(200);
  });

  it("patches one tag and leaves the others, whether or not it is there", async () => {
    const other = { tag: "urn:li:tag:a/b" };
    const gms = await rig({ mode, proposals: [entry(ORDERS, "globalTags", { tags: [other] })] });
    const remove = (path) => patch(ORDERS, "globalTags", { patch: [{ op: "remove", path }] });
    await gms.write([remove(`/tags/${TAG}`), patch(ORDERS, "globalTags", addTag([{ tag: TAG }]))]);
    expect(gms.entity(ORDERS).globalTags.tags).toEqual([other, { tag: TAG }]);
    await gms.write([remove("/tags/urn:li:tag:a~1b")]);
    expect(gms.entity(ORDERS).globalTags.tags).toEqual([{ tag: TAG }]);
  });

  it("merges two sources' entries for one tag only in 1.6", async () => {
    const tags = ["a", "b"].map((name) => ({
      tag: TAG,
      attribution: { ...STAMP, source: `urn:li:dataHubAction:${name}` },
    }));
    const gms = await rig({ mode, proposals: [entry(ORDERS, "globalTags", { tags })] });
    await gms.write([patch(ORDERS, "globalTags", [{ op: "remove", path: "/tags/urn:li:tag:other" }])]);
    expect(gms.entity(ORDERS).globalTags.tags).toHaveLength(mode === "1.6" ? 1 : 2);
  });

  it("has no template for documents, and one for status only in 1.6", async () => {
    const gms = await rig({ mode });
    const add = (path, value) => [{ op: "add", path, value }];
    expect((await gms.write([patch(DOC, "documentInfo", add("/title", "x"))])).status).toBe(500);
    expect((await gms.write([patch(DOC, "status", add("/removed", true))])).status).toBe(mode === "1.6" ? 200 : 500);
  });

  it("hides an asynchronous failure, and replaces the actor of a success", async () => {
    const gms = await rig({ mode, proposals: [described("old")] });
    const send = (aspect) =>
      gms.call("POST", "/openapi/v3/entity/dataset", [{ urn: ORDERS, datasetProperties: aspect }], {
        "X-DataHub-Actor": ROOT,
      });
    expect((await send({ value: { description: "new" } })).status).toBe(202);
    expect((await send({ value: { description: "lost" }, ...ifVersion("9") })).status).toBe(202);
    await gms.settle();
    const { body } = await gms.call("GET", entityPath(ORDERS, "/datasetProperties?systemMetadata=true"));
    expect(body.value.description).toBe("new");
    expect(body.auditStamp.actor).toBe("urn:li:corpuser:__datahub_system");
    expect(body.systemMetadata.aspectModified.actor).toBe(ROOT);
    expect(gms.failures).toHaveLength(1);
  });

  it("only creates on a single-aspect POST, unless told otherwise", async () => {
    const gms = await rig({ mode, proposals: [described("old")] });
    const post = (query) => gms.call("POST", entityPath(ORDERS, `/datasetProperties${query}`), { value: {} });
    expect((await post("")).status).toBe(400);
    expect((await post("?createIfNotExists=false")).status).toBe(200);
  });

  it("corrupts or refuses text that is not escaped", async () => {
    const gms = await rig({ mode });
    await gms.write([described("café ☃")]);
    expect(gms.entity(ORDERS).datasetProperties.description).toBe("café ☃");
    await gms.write([described("café")], { encode: JSON.stringify });
    expect(gms.entity(ORDERS).datasetProperties.description).toBe("caf\uFFFD");
    expect((await gms.write([described("☃")], { encode: JSON.stringify })).status).toBe(400);
  });

  it("is silent on an identical rewrite, unless the aspect bears lineage", async () => {
    const proposals = [described("same"), entry(ORDERS, "upstreamLineage", upstreams(table("raw")))];
    const gms = await rig({ mode, proposals });
    const read = async () => (await gms.call("GET", entityPath(ORDERS, "/upstreamLineage?systemMetadata=true"))).body;
    const before = await read();
    await gms.write(proposals);
    expect(await gms.logLength()).toBe(1);
    expect((await gms.events(1))[0].changeType).toBe("RESTATE");
    expect(await read()).toMatchObject({ auditStamp: before.auditStamp, systemMetadata: { version: "1" } });
  });

  it("needs a property's definition from an earlier request", async () => {
    const gms = await rig({ mode });
    expect((await gms.write([definition(), assign(gold)])).status).toBe(422);
    await gms.write([definition()]);
    const reply = await gms.write([assign(gold, { ...gold, propertyUrn: `${TIER}2` })]);
    expect(reply.status).toBe(mode === "1.6" ? 200 : 422);
    expect(gms.entity(ORDERS)?.structuredProperties.properties.length).toBe(mode === "1.6" ? 2 : undefined);
  });

  it.each([
    ["the wrong type", {}, [{ double: 1 }]],
    ["two values for one", {}, [{ string: "a" }, { string: "b" }]],
    ["a value that is not allowed", { allowedValues: [{ value: { string: "gold" } }] }, [{ string: "tin" }]],
    ["a time as a date", { valueType: "urn:li:dataType:datahub.date" }, [{ string: "2026-01-01T00:00:00Z" }]],
    ["text as a URN", { valueType: "urn:li:dataType:datahub.urn" }, [{ string: "orders" }]],
  ])("refuses a property with %s", async (_, extra, values) => {
    const gms = await rig({ mode, proposals: [definition(extra)] });
    expect((await gms.write([assign({ propertyUrn: TIER, values })])).status).toBe(422);
  });

  it("lets a definition narrow only under a higher version", async () => {
    const gms = await rig({ mode, proposals: [definition({ cardinality: "MULTIPLE" })] });
    expect((await gms.write([definition()])).status).toBe(422);
    expect((await gms.write([definition({ version: "20260101000000" })])).status).toBe(200);
  });

  it("repeats a timeseries event unless its timestamp repeats, and publishes it before the rest fails", async () => {
    const gms = await rig({ mode });
    const urn = "urn:li:assertion:a";
    const event = { runId: "r", messageId: "m", status: "COMPLETE", assertionUrn: urn, asserteeUrn: ORDERS };
    const run = (timestampMillis) => entry(urn, "assertionRunEvent", { ...event, timestampMillis });
    await gms.write([run(2), run(2)]);
    expect((await gms.write([run(1), described("x", ifVersion("5"))])).status).toBe(422);
    const latest = () => gms.call("GET", entityPath(urn, "/assertionRunEvent"));
    expect((await latest()).status).toBe(404);
    await gms.settle();
    expect(gms.timeseries(urn, "assertionRunEvent").map((one) => one.timestampMillis)).toEqual([1, 2]);
    expect((await latest()).body.value.timestampMillis).toBe(2);
  });
});

it.each([
  ["1.5.0", { bare: 200, array: 422, generic: 200 }],
  ["1.5", { bare: 422, array: 200, generic: 200 }],
  ["1.6", { bare: 200, array: 200, generic: 200 }],
])("takes these forms of tag patch in %s: %o", async (mode, expected) => {
  const gms = await rig({ mode });
  const status = async (body) => (await gms.write([patch(ORDERS, "globalTags", body)])).status;
  expect({
    bare: await status(addTag({ tag: TAG })),
    array: await status(addTag([{ tag: TAG }])),
    generic: await status({ arrayPrimaryKeys: { tags: ["tag"] }, patch: addTag({ tag: TAG }) }),
  }).toEqual(expected);
});

it("splits a URN's key at its outermost commas", () => {
  const part = fc.stringMatching(/^[\w .%-]+$/);
  fc.assert(
    fc.property(part, part, (name, column) => {
      expect(partsOf(`urn:li:schemaField:(${table(name)},${column})`)).toEqual([table(name), column]);
    }),
  );
});
