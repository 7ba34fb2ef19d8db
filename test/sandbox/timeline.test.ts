import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { pairFields, schemaEvents } from "../../src/sandbox/gms/schema-events.ts";
import { entityPath, entry, ORDERS, rig, STAMP, schema } from "./rig.ts";

const TERM = "urn:li:glossaryTerm:total";
const columns = (fields) => entry(ORDERS, "schemaMetadata", schema(fields));
const timeline = (gms, query, urn = ORDERS) =>
  gms.call("GET", `/openapi/v2/timeline/v1/${encodeURIComponent(urn)}?${query}`);
const summary = ({ semVerChange, operation, parameters }) =>
  `${semVerChange} ${operation} ${parameters.fieldPath} ${parameters.modificationCategory}`;

describe("schema events", () => {
  const text = (extra) => ({ nativeDataType: "TEXT", ...extra });
  it.each([
    ["a drop", { a: "INT", b: "TEXT" }, { a: "INT" }, ["MAJOR REMOVE b OTHER"]],
    ["a widening", { a: "INT" }, { a: "BIGINT" }, ["MAJOR MODIFY a TYPE_CHANGE"]],
    ["nullability", { a: "TEXT" }, { a: text({ nullable: true }) }, []],
    ["a drop and an unrelated add", { tax: "INT" }, { weight: "INT" }, ["MINOR MODIFY tax RENAME"]],
    ["a drop beside an untouched lookalike", { a: "INT", b: "INT" }, { b: "INT" }, ["MAJOR REMOVE a OTHER"]],
    ["a move to another parent", { "a.x": "INT" }, { "b.x": "INT" }, ["MAJOR REMOVE a.x OTHER", "MINOR ADD b.x OTHER"]],
    [
      "an add while a lookalike gains a description",
      { status: "TEXT" },
      { channel: "TEXT", status: text({ description: "Where it stands" }) },
      ["MINOR MODIFY status RENAME", "MINOR ADD status OTHER"],
    ],
    [
      "a drop while a lookalike turns nullable",
      { a: "TEXT", b: "TEXT" },
      { b: text({ nullable: true }) },
      ["MINOR MODIFY a RENAME", "MAJOR REMOVE b OTHER"],
    ],
  ])("reports %s", (_, before, after, expected) => {
    expect(schemaEvents(ORDERS, schema(before), schema(after)).map(summary)).toEqual(expected);
  });

  it("grades a changed primary key as major", () => {
    const events = schemaEvents(ORDERS, schema({ a: "INT" }), schema({ a: "INT" }, { primaryKeys: ["a"] }));
    expect(events.map(summary)).toEqual(["MAJOR MODIFY a OTHER"]);
  });

  it("accounts for every field of both versions exactly once", () => {
    const fields = fc.dictionary(fc.constantFrom(..."abcdef"), fc.constantFrom("INT", "TEXT"));
    fc.assert(
      fc.property(fields, fields, (before, after) => {
        const pairs = pairFields(schema(before), schema(after));
        const paths = (side) => pairs.flatMap((pair) => pair[side]?.fieldPath ?? []).sort();
        expect([paths(0), paths(1)]).toEqual([Object.keys(before).sort(), Object.keys(after).sort()]);
      }),
    );
  });
});

describe.each(["1.5", "1.6"])("Timeline in %s", (mode) => {
  it("compares with a version outside the window, and stamps rows as the store does", async () => {
    const gms = await rig({ mode, proposals: [columns({ a: "INT", tax: "TEXT" })] });
    gms.ingest([columns({ a: "INT" })], STAMP.actor);
    gms.ingest([columns({ a: "INT", tax: "TEXT" })]);
    const second = await gms.call("GET", entityPath(ORDERS, "/schemaMetadata?version=2&systemMetadata=true"));
    const { time } = second.body.auditStamp;
    expect((await timeline(gms, `categories=technical_schema&startTime=${time}`)).body).toMatchObject([
      {
        timestamp: time,
        actor: STAMP.actor,
        semVer: "0.0.0-computed",
        versionStamp: expect.stringMatching(/datasetKey:0;schemaMetadata:2$/),
        changeEvents: [{ description: "A backwards incompatible change due to removal of field: 'tax'." }],
      },
      { semVer: "0.1.0-computed", versionStamp: expect.stringMatching(/schemaMetadata:0$/) },
    ]);
  });

  it("ignores `start`, and looks back a week", async () => {
    const gms = await rig({ mode, proposals: [columns({ a: "INT" })] });
    const query = `categories=TECHNICAL_SCHEMA&endTime=${Date.now() + 8 * 86_400_000}`;
    expect((await timeline(gms, `${query}&start=0`)).body).toHaveLength(0);
    expect((await timeline(gms, `${query}&startTime=0`)).body).toHaveLength(1);
  });

  it("forgets a drop past twenty versions, and shows the oldest survivor's columns as new", async () => {
    const later = Array.from({ length: 21 }, (_, n) =>
      entry(ORDERS, "schemaMetadata", schema({ a: "INT" }, { hash: `${n}` })),
    );
    const gms = await rig({ mode, proposals: [columns({ a: "INT", tax: "TEXT" }), ...later] });
    const { body } = await timeline(gms, "categories=TECHNICAL_SCHEMA");
    expect(body.flatMap((one) => one.changeEvents).map(summary)).toEqual(["MINOR ADD a OTHER"]);
  });

  it("misses a drop that its own batch undoes, although both take a version", async () => {
    const gms = await rig({ mode, proposals: [columns({ a: "INT", tax: "TEXT" })] });
    await gms.write([columns({ a: "INT" }), columns({ a: "INT", tax: "TEXT" })]);
    const latest = await gms.call("GET", entityPath(ORDERS, "/schemaMetadata?systemMetadata=true"));
    const { body } = await timeline(gms, "categories=TECHNICAL_SCHEMA");
    expect([latest.body.systemMetadata.version, body.map((one) => one.semVerChange)]).toEqual(["3", ["MINOR"]]);
  });

  it("grades a redefined term as minor", async () => {
    const term = (definition) => entry(TERM, "glossaryTermInfo", { definition, termSource: "INTERNAL" });
    const gms = await rig({ mode, proposals: [term("Gross"), term("Net")] });
    expect((await timeline(gms, "categories=DOCUMENTATION", TERM)).body[1].changeEvents).toMatchObject([
      { semVerChange: "MINOR", description: `Documentation of '${TERM}' has been changed from 'Gross' to 'Net'.` },
    ]);
  });

  it("takes OWNER everywhere, and OWNERSHIP only in 1.6", async () => {
    const owned = (name) =>
      entry(ORDERS, "ownership", { owners: [{ owner: `urn:li:corpuser:${name}`, type: "NONE" }] });
    const gms = await rig({ mode, proposals: [owned("old"), owned("new")] });
    const category = mode === "1.6" ? "OWNERSHIP" : "OWNER";
    expect((await timeline(gms, "categories=OWNER")).body[1].changeEvents).toMatchObject([
      { category, operation: "REMOVE", modifier: "urn:li:corpuser:old" },
      { category, operation: "ADD", modifier: "urn:li:corpuser:new" },
    ]);
    expect((await timeline(gms, "categories=OWNERSHIP")).status).toBe(mode === "1.6" ? 200 : 500);
  });

  it("has no trail of deletion, and fails for ML entities", async () => {
    const gms = await rig({ mode, proposals: [entry(ORDERS, "status", { removed: true })] });
    expect((await timeline(gms, "categories=LIFECYCLE,DEPRECATION")).body).toEqual([]);
    const failed = await timeline(gms, "categories=OWNER", "urn:li:mlFeature:(a,b)");
    expect(failed).toMatchObject({ status: 500, body: { error: "Internal server error occurred" } });
  });
});
