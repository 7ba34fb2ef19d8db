import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { columnUrn } from "../../src/datahub/urn.ts";
import { memoryStatus } from "../../src/memory/model.ts";
import { reasonOf } from "../../src/memory/rules/reasons.ts";
import { snapshotOf } from "../../src/memory/rules/snapshot.ts";
import {
  column,
  definition,
  derivations,
  owners,
  schema,
  table,
  tags,
  terms,
  upstreams,
  user,
  view,
} from "../support/catalog.ts";
import { add, drop, edit, erase, fields, judge, set } from "./judge.ts";

const [FAR, THIRD, SECOND, SOURCE, LOOKUP, OTHER, ORDERS, MART] = [
  "far",
  "third",
  "second",
  "source",
  "lookup",
  "other",
  "orders",
  "mart",
].map(table);
const TWIN = "urn:li:dataset:(urn:li:dataPlatform:dbt,orders,PROD)";
const JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,shop,prod),load_mart)";
const [TERM, FEATURE, FEATURES] = [
  "urn:li:glossaryTerm:total",
  "urn:li:mlFeature:(shop,basket)",
  "urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,shop)",
];
const DISCOUNT = "urn:li:glossaryTerm:discount";
const [MODEL, RUN] = ["urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)", "urn:li:dataProcessInstance:run"];
const [CHART, DASHBOARD] = ["urn:li:chart:(looker,sales)", "urn:li:dashboard:(looker,shop)"];
const COLUMNS = {
  id: { nativeDataType: "INT", isPartOfKey: true },
  total: { nativeDataType: "FLOAT", description: "Order value, in dollars." },
  status: "VARCHAR(50)",
  region: "TEXT",
};
const SQL = "select s.id, s.total, s.status, l.region from source s join lookup l on l.id = s.id";
const copied = (from, to, ...names) => names.map((name) => [column(from, name), column(to, name)]);
const LINEAGE = [...copied(SOURCE, ORDERS, "id", "total", "status"), ...copied(LOOKUP, ORDERS, "region")];

/** far → third → second → source (+ lookup) → orders ≈ its dbt twin → job → mart, and what reads orders. */
const catalog = () =>
  structuredClone({
    [FAR]: { schemaMetadata: schema(COLUMNS) },
    [THIRD]: { schemaMetadata: schema(COLUMNS), upstreamLineage: upstreams(FAR) },
    [SECOND]: { schemaMetadata: schema(COLUMNS), upstreamLineage: upstreams(THIRD) },
    [SOURCE]: {
      schemaMetadata: schema(COLUMNS),
      upstreamLineage: { ...upstreams(SECOND), ...derivations(...copied(SECOND, SOURCE, "id", "total", "status")) },
    },
    [LOOKUP]: { schemaMetadata: schema(COLUMNS) },
    [OTHER]: { schemaMetadata: schema(COLUMNS) },
    [ORDERS]: {
      schemaMetadata: schema(COLUMNS),
      upstreamLineage: { ...upstreams(SOURCE, LOOKUP, TWIN), ...derivations(...LINEAGE) },
      editableSchemaMetadata: { editableSchemaFieldInfo: [{ fieldPath: "total", glossaryTerms: terms(TERM) }] },
      siblings: { siblings: [TWIN] },
      ownership: owners(user("old")),
    },
    [TWIN]: {
      schemaMetadata: schema({ ID: "int", TOTAL: "float", STATUS: "text" }),
      siblings: { siblings: [ORDERS] },
      viewProperties: view(SQL),
    },
    [JOB]: {
      dataJobInputOutput: {
        inputDatasets: [ORDERS],
        outputDatasets: [MART],
        ...derivations(...copied(ORDERS, MART, "total", "status")),
      },
    },
    [MART]: { schemaMetadata: schema(COLUMNS) },
    [TERM]: {
      glossaryTermInfo: definition("Order value, with discounts."),
      glossaryRelatedTerms: { hasRelatedTerms: [DISCOUNT] },
    },
    [DISCOUNT]: { glossaryTermInfo: definition("Any reduction."), glossaryRelatedTerms: { hasRelatedTerms: [TERM] } },
    [FEATURE]: { mlFeatureProperties: { sources: [ORDERS], dataType: "CONTINUOUS" } },
    [FEATURES]: {
      mlFeatureTableProperties: { mlFeatures: [FEATURE], mlPrimaryKeys: ["urn:li:mlPrimaryKey:(shop,id)"] },
    },
    [RUN]: { dataProcessInstanceInput: { inputs: [], inputEdges: [{ destinationUrn: OTHER }] } },
    [MODEL]: { mlModelProperties: { mlFeatures: [FEATURE], trainingJobs: [RUN] } },
    [CHART]: { chartInfo: { inputs: [{ string: ORDERS }] }, chartQuery: { rawQuery: "select sum(total) from orders" } },
    [DASHBOARD]: { dashboardInfo: { chartEdges: [{ destinationUrn: CHART }] } },
  });

const judgedAfter = (dependency, changes, start = catalog()) => judge(start, dependency, changes);
const sql = (text) => set(TWIN, "viewProperties", { viewLogic: text });
const both =
  (...changes) =>
  (c) =>
    changes.map((change) => change(c));
const deprecate = (urn) => (c) => Object.assign(c, { [urn]: { ...c[urn], deprecation: { deprecated: true } } });
const undo = (c) => Object.assign(c, Object.fromEntries(Object.keys(c).map((urn) => [urn, {}])), catalog());
const [V, S, E] = ["VALID", "SUSPECT", "EXPIRED"];

// biome-ignore format: a table
const RULES = [
  // change                                                                                                       table  total  status  once undone
  ["column dropped",                drop(ORDERS, "total"),                                                         E, E, V, E],
  ["column renamed",                edit(ORDERS, "total", { fieldPath: "amount" }),                                E, E, V, E],
  ["column retyped",                edit(ORDERS, "total", { nativeDataType: "TEXT" }),                             E, E, V, E],
  ["column narrowed",               edit(ORDERS, "status", { nativeDataType: "VARCHAR(10)" }),                     E, V, E, E],
  ["key changed",                   edit(ORDERS, "status", { isPartOfKey: true }),                                 E, V, E, V],
  ["key changed, in primaryKeys",   set(ORDERS, "schemaMetadata", { primaryKeys: ["id", "total"] }),               E, E, V, V],
  ["soft-deleted",                  set(ORDERS, "status", { removed: true }),                                      E, E, E, V],
  ["hard-deleted",                  erase(ORDERS),                                                                 E, E, E, V],
  ["back, but without its schema",  (c) => Object.assign(c, { [ORDERS]: {}, [TWIN]: {} }),                         E, E, E, V],
  ["no schema, but its twin has",   (c) => delete c[ORDERS].schemaMetadata,                                        V, V, V, V],
  ["no columns",                    fields(ORDERS, () => []),                                                      V, V, V, V],
  ["one column, and no types",      fields(ORDERS, ([id]) => [{ ...id, nativeDataType: "" }]),                     V, V, V, V],
  ["one type not read",             edit(ORDERS, "total", { nativeDataType: "NullType()" }),                       V, V, V, V],
  ["no columns; twin loses one",    both(fields(ORDERS, () => []), drop(TWIN, "TOTAL")),                           E, E, V, E],
  ["twin soft-deleted",             set(TWIN, "status", { removed: true }),                                        V, V, V, V],
  ["twin hard-deleted",             both(erase(TWIN), set(ORDERS, "siblings", { siblings: [] })),                  V, V, V, V],
  ["columns recased",               fields(ORDERS, (all) => all.map((one) => ({ ...one, fieldPath: one.fieldPath.toUpperCase() }))), V, V, V, V],
  ["type not classified",           edit(ORDERS, "status", { nativeDataType: "order_state" }),                     S, V, S, V],
  ["description changes a unit",    edit(ORDERS, "total", { description: "Order value, in cents." }),              V, S, V, V],
  ["column deprecated",             deprecate(column(ORDERS, "total")),                                            V, S, V, V],
  ["twin's column deprecated",      deprecate(column(TWIN, "TOTAL")),                                              V, S, V, V],
  ["attached term deprecated",      deprecate(TERM),                                                               S, S, V, V],
  ["contained term redefined",      set(DISCOUNT, "glossaryTermInfo", { definition: "Vouchers only." }),           S, S, V, V],
  ["type widened",                  edit(ORDERS, "status", { nativeDataType: "VARCHAR(200)" }),                    S, V, S, V],
  ["nullability changed",           edit(ORDERS, "total", { nullable: true }),                                     S, S, V, V],
  ["attached term redefined",       set(TERM, "glossaryTermInfo", { definition: "Before discounts." }),            S, S, V, V],
  ["input swapped",                 set(ORDERS, "upstreamLineage", upstreams(OTHER, LOOKUP)),                      S, S, S, V],
  ["input of other columns gone",   set(ORDERS, "upstreamLineage", upstreams(SOURCE)),                             S, V, V, V],
  ["column derived from another",   set(ORDERS, "upstreamLineage", derivations([column(SOURCE, "id"), column(ORDERS, "total")])), S, S, V, V],
  ["SQL filters rows",              sql(`${SQL} where s.total > 0`),                                               S, S, S, V],
  ["SQL changes one column",        sql(SQL.replace("s.total", "s.total * 100 as total")),                         S, S, V, V],
  ["deprecated",                    set(ORDERS, "deprecation", { deprecated: true }),                              S, S, S, V],
  ["twin loses a column",           drop(TWIN, "TOTAL"),                                                           S, S, V, V],
  ["upstream column dropped",       drop(SOURCE, "total"),                                                         S, S, V, V],
  ["…along with its lineage",       both(drop(SOURCE, "total"), set(ORDERS, "upstreamLineage", derivations(LINEAGE[0], LINEAGE[2]))), S, S, V, V],
  ["unused upstream deleted",       erase(LOOKUP),                                                                 S, V, V, V],
  ["retyped two hops up",           edit(SECOND, "status", { nativeDataType: "INT" }),                             S, V, S, V],
  ["three hops up, lineage silent", drop(THIRD, "region"),                                                         S, S, S, V],
  ["four hops up",                  erase(FAR),                                                                    V, V, V, V],
  ["upstream only widened",         edit(SOURCE, "status", { nativeDataType: "TEXT" }),                            V, V, V, V],
  ["downstream deleted",            erase(MART),                                                                   V, V, V, V],
  ["owner changed",                 set(ORDERS, "ownership", owners(user("new"))),                                 V, V, V, V],
  ["column added, with its SQL",    both(add(ORDERS, { tax: "FLOAT" }), sql(SQL.replace("s.total", "s.total, s.total * 0.2 as tax"))), V, V, V, V],
  ["input added",                   set(ORDERS, "upstreamLineage", upstreams(SOURCE, LOOKUP, OTHER)),              V, V, V, V],
  ["column lineage not parsed",     set(ORDERS, "upstreamLineage", derivations()),                                 V, V, V, V],
  ["description edited",            edit(ORDERS, "total", { description: "The total value, in dollars." }),        V, V, V, V],
  ["tag added",                     set(ORDERS, "globalTags", tags("urn:li:tag:gold")),                            V, V, V, V],
  ["type respelled",                edit(ORDERS, "status", { nativeDataType: "character varying(50)" }),           V, V, V, V],
  ["SQL reformatted",               sql(`-- orders\n${SQL.toUpperCase().replaceAll(" ", "\n  ")};`),               V, V, V, V],
  ["SQL compiled at last",          set(TWIN, "viewProperties", { formattedViewLogic: SQL }),                      V, V, V, V],
  ["SQL no longer ingested",        (c) => delete c[TWIN].viewProperties,                                          V, V, V, V],
  ["SQL unparseable",               sql("select from where"),                                                      S, S, S, V],
];

test.each(RULES)("%s", (_, change, whole, total, status, undone) => {
  const verdicts = [ORDERS, column(ORDERS, "total"), column(ORDERS, "status")].map((urn) =>
    memoryStatus(judgedAfter(urn, [change])),
  );
  expect([...verdicts, memoryStatus(judgedAfter(ORDERS, [change, undo]))]).toEqual([whole, total, status, undone]);
});

// biome-ignore format: a table
test.each([
  ["a term redefined",                      TERM,                  set(TERM, "glossaryTermInfo", { definition: "Net." }),        S],
  ["a term renamed",                        TERM,                  set(TERM, "glossaryTermInfo", { name: "Value" }),             V],
  ["a term deleted",                        TERM,                  erase(TERM),                                                  E],
  ["a column behind a job, its source cut", column(MART, "total"), drop(SOURCE, "total"),                                        S],
  ["a column behind a job, another cut",    column(MART, "total"), drop(ORDERS, "status"),                                       V],
  ["a table whose job changes input",       MART,                  set(JOB, "dataJobInputOutput", { inputDatasets: [OTHER] }),   S],
  ["a table whose job reads the twin",      MART,                  set(JOB, "dataJobInputOutput", { inputDatasets: [TWIN] }),    V],
  ["a table whose job is renamed",          MART,                  (c) => Object.assign(c, { [JOB.replace("load", "make")]: c[JOB] }) && erase(JOB)(c), V],
  ["a job that loses an output",            JOB,                   set(JOB, "dataJobInputOutput", { outputDatasets: [] }),       S],
  ["a job whose input breaks",              JOB,                   drop(ORDERS, "total"),                                        S],
  ["a feature retyped",                     FEATURE,               set(FEATURE, "mlFeatureProperties", { dataType: "TEXT" }),    E],
  ["a feature table rekeyed",               FEATURES,              set(FEATURES, "mlFeatureTableProperties", { mlPrimaryKeys: [] }), E],
  ["a model that loses a feature",          MODEL,                 set(MODEL, "mlModelProperties", { mlFeatures: [] }),          S],
  ["a model whose training data breaks",    MODEL,                 drop(OTHER, "total"),                                         S],
  ["a model with new metrics",              MODEL,                 set(MODEL, "mlModelProperties", { onlineMetrics: [] }),       V],
  ["a model whose old run is cleaned up",   MODEL,                 set(RUN, "status", { removed: true }),                        V],
  ["a chart whose query changes",           CHART,                 set(CHART, "chartQuery", { rawQuery: "select avg(total) from orders" }), S],
  ["a dashboard whose table breaks",        DASHBOARD,             drop(ORDERS, "total"),                                        S],
  ["a dashboard that loses a chart",        DASHBOARD,             set(DASHBOARD, "dashboardInfo", { chartEdges: [] }),          S],
])("%s", (_, dependency, change, status) => {
  expect(memoryStatus(judgedAfter(dependency, [change]))).toBe(status);
});

describe("v2 field paths", () => {
  const path = (type, name, record = "Order") =>
    `[version=2.0].[type=${record}].[type=Buyer].buyer.[type=${type}].${name}`;
  const topic = (members, record = "Order") => ({
    [ORDERS]: {
      schemaMetadata: schema({
        [`[version=2.0].[type=${record}].[type=Buyer].buyer`]: `struct<${Object.keys(members)}>`,
        "[version=2.0].[key=True].[type=Key].[type=int].id": "id",
        ...Object.fromEntries(Object.entries(members).map(([name, type]) => [path(type, name, record), name])),
      }),
    },
  });
  const start = topic({ id: "int", name: "string" });

  test.each([
    [{ id: "long", name: "string" }, "Order", [S, S, V]],
    [{ id: "string", name: "string" }, "Order", [E, E, V]],
    [{ id: "int" }, "Order", [V, E, E]],
    [{ id: "int", name: "string", age: "int" }, "Order", [V, V, V]],
    [{ id: "int", name: "string" }, "Purchase", [V, V, V]],
  ])("members %o of %s", (members, record, expected) => {
    const dependencies = [path("int", "id"), "buyer", "buyer.name"].map((name) => columnUrn(ORDERS, name));
    const change = (c) => Object.assign(c, topic(members, record));
    expect(dependencies.map((urn) => memoryStatus(judgedAfter(urn, [change], start)))).toEqual(expected);
  });
});

test("a column that lineage leaves out may derive only from what lineage does not send elsewhere", () => {
  const start = catalog();
  add(ORDERS, { loaded_at: "TIMESTAMP" })(start);
  const verdicts = [drop(SOURCE, "total"), drop(SOURCE, "region"), erase(SOURCE)].map((change) =>
    memoryStatus(judgedAfter(column(ORDERS, "loaded_at"), [change], start)),
  );
  expect(verdicts).toEqual([V, S, S]);
});

describe("a memory on a dbt model", () => {
  const statusAfter = (changes, start) => memoryStatus(judgedAfter(column(TWIN, "TOTAL"), changes, start));
  const gone = set(TWIN, "status", { removed: true });

  test("follows its table once the model has gone", () => {
    expect(statusAfter([gone])).toBe(V);
    expect(statusAfter([gone, drop(ORDERS, "total")])).toBe(E);
    expect(statusAfter([gone, erase(ORDERS)])).toBe(E);
  });

  test("outlives an ingestion without dbt's catalog file, which lists only the documented columns", () => {
    const ingested = (more) =>
      set(TWIN, "datasetProperties", { customProperties: { dbt_unique_id: "model.shop.orders", ...more } });
    const start = catalog();
    ingested({ catalog_type: "BASE TABLE" })(start);
    expect(statusAfter([both(ingested(), drop(TWIN, "TOTAL"))], start)).toBe(V);
    expect(statusAfter([drop(TWIN, "TOTAL")], start)).toBe(E);
  });

  test("names the platform of each twin", () => {
    const reasonAfter = (change) => reasonOf(judgedAfter(column(TWIN, "TOTAL"), [change]));
    expect(reasonAfter(drop(TWIN, "TOTAL"))).toContain("dropped from orders (dbt)");
    expect(reasonAfter(drop(ORDERS, "total"))).toContain("dropped from sibling orders (postgres)");
  });
});

test.each([
  ["SQL", (c) => delete c[TWIN].viewProperties, sql(SQL.replace("s.total", "s.total * 100 as total")), S],
  ["description", edit(ORDERS, "total", { description: "" }), edit(ORDERS, "total", { description: "In cents." }), S],
  ["type", edit(ORDERS, "total", { nativeDataType: "" }), edit(ORDERS, "total", { nativeDataType: "DATE" }), E],
])("a %s that arrives after recording is watched from then on", (_, hide, change, status) => {
  const start = catalog();
  hide(start);
  expect(memoryStatus(judgedAfter(column(ORDERS, "total"), [undo], start))).toBe(V);
  expect(memoryStatus(judgedAfter(column(ORDERS, "total"), [undo, change], start))).toBe(status);
});

test.each([
  ["SQL", sql(`${SQL} where s.total > 0`), (c) => delete c[TWIN].viewProperties],
  ["twin", sql(`${SQL} where s.total > 0`), erase(TWIN)],
  ["description", edit(ORDERS, "total", { description: "In cents." }), edit(ORDERS, "total", { description: "" })],
  ["columns", edit(ORDERS, "total", { nullable: true }), fields(ORDERS, () => [])],
])("an ingestion without the %s does not lift a doubt", (_, change, hide) => {
  expect(memoryStatus(judgedAfter(column(ORDERS, "total"), [change, hide]))).toBe(S);
  expect(memoryStatus(judgedAfter(column(ORDERS, "total"), [change, hide, undo]))).toBe(V);
});

test("a column that was deprecated before a memory was recorded casts no doubt on it", () => {
  const start = catalog();
  deprecate(column(ORDERS, "total"))(start);
  expect(memoryStatus(judgedAfter(column(ORDERS, "total"), [add(ORDERS, { tax: "INT" })], start))).toBe(V);
});

test("the watched set follows lineage", () => {
  const joined = set(MART, "upstreamLineage", upstreams(OTHER));
  expect(judgedAfter(MART, []).baseline).not.toHaveProperty([OTHER]);
  expect(memoryStatus(judgedAfter(MART, [joined, drop(OTHER, "total")]))).toBe(S);
  const detached = set(SOURCE, "upstreamLineage", { ...upstreams(), ...derivations() });
  expect(memoryStatus(judgedAfter(ORDERS, [detached, erase(SECOND)]))).toBe(V);
});

test("a reason gives the change, with before and after; harmless changes are noted", () => {
  expect(reasonOf(judgedAfter(ORDERS, [edit(ORDERS, "total", { nativeDataType: "TEXT" })]))).toBe(
    "Column total of orders changed type from FLOAT to TEXT (noticed 1970-01-01 00:00:00 UTC).",
  );
  expect(judgedAfter(ORDERS, [add(ORDERS, { tax: "FLOAT" })]).notes).toEqual(["orders: columns added: tax"]);
  expect(judgedAfter(ORDERS, [set(ORDERS, "globalTags", tags("urn:li:tag:vigil.rootCause"))]).notes).toEqual([]);
});

test("escalation skips suspended owners, then falls back to the recorder", () => {
  const suspend = (name) => (c) => Object.assign(c, { [user(name)]: { corpUserStatus: { status: "SUSPENDED" } } });
  const shared = set(ORDERS, "ownership", owners(user("old"), user("new")));
  expect(judgedAfter(column(ORDERS, "id"), [shared, suspend("old")]).escalateTo).toEqual([user("new")]);
  expect(judgedAfter(ORDERS, [suspend("old")]).escalateTo).toEqual([user("recorder")]);
  expect(judgedAfter(TWIN, []).escalateTo).toEqual([user("old")]);
});

describe("properties", () => {
  const dependency = fc.constantFrom(...Object.keys(catalog()), column(ORDERS, "total"), column(MART, "status"));
  const change = fc.constantFrom(...RULES.map((rule) => rule[1]));

  test("a fingerprint ignores order and audit stamps", () => {
    const names = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 8 });
    const fingerprint = (order, time) => {
      const schemaMetadata = schema(Object.fromEntries(order.map((name) => [name, "INT"])), { lastModified: { time } });
      return digest(
        snapshotOf(ORDERS, { aspects: { schemaMetadata, upstreamLineage: upstreams(...order.map(table)) } }),
      );
    };
    fc.assert(
      fc.property(names, fc.nat(), (order, time) => fingerprint(order, 0) === fingerprint(order.toReversed(), time)),
    );
  });

  test("judging again changes nothing", () => {
    fc.assert(
      fc.property(
        dependency,
        change,
        (urn, one) => void expect(judgedAfter(urn, [one, () => {}])).toEqual(judgedAfter(urn, [one])),
      ),
    );
  });

  test("a memory on a column is never worse off than one on its table", () => {
    const rank = (urn, one) => [V, S, E].indexOf(memoryStatus(judgedAfter(urn, [one])));
    const name = fc.constantFrom(...Object.keys(COLUMNS));
    // These two concern one column alone.
    const change = fc.constantFrom(
      ...RULES.filter(([title]) => !/changes a unit|column deprecated/.test(title)).map((rule) => rule[1]),
    );
    fc.assert(
      fc.property(
        fc.constantFrom(ORDERS, MART),
        name,
        change,
        (urn, of, one) => rank(column(urn, of), one) <= rank(urn, one),
      ),
    );
  });

  test("once the catalog is back, only a drop or a change of type still counts", () => {
    fc.assert(
      fc.property(dependency, change, (urn, one) =>
        judgedAfter(urn, [one, undo]).findings.every(({ lasting }) => lasting),
      ),
    );
  });
});
