import { readFileSync } from "node:fs";
import { mapValues } from "es-toolkit";
import pg from "pg";
import { beforeAll, describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { columnEdgesOf, inputsOf } from "../../src/datahub/lineage.ts";
import { BranchCatalog, CurrentCatalog } from "../../src/impact/catalogs.ts";
import { overlayOfProject } from "../../src/impact/dbt/project.ts";
import { readBranch } from "../../src/impact/files/branch.ts";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import { loadParser } from "../../src/sql/parse.ts";
import { fullRefreshOf } from "../../src/sql/rewrite.ts";
import { column, entry, table } from "../support/catalog.ts";
import { hasConnectors } from "../support/python.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { hasDbt, manifestOf, RAW, shop } from "./shop.ts";

const MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)";
const NOTHING = { expired: 0, suspect: 0, models: 0, changes: 0, unchecked: 0 };
const RUN_VALUES = /'[\da-f]+-[^']{20,}'/g;
const SLOW = 600_000;

/** Each memory's title is what it depends on. */
const MEMORIES =
  `stg_orders.total stg_orders.coupon stg_orders.state stg_orders.day orders orders.total orders.coupon orders.tax
  orders.day customers.name customers.region countries.currency countries.region features.spend features.last_day
  daily.day legacy.order_id quotes.price customer_history.name customer_history.dbt_valid_to`.split(/\s+/);

const DROPS = {
  "models/stg_orders.sql": [" coupon,", ""],
  "seeds/countries.csv": "code,region\nPT,Europe\n",
};
const BRANCHES = {
  unchanged: {},
  harmless: {
    "models/stg_orders.sql": ["select id as order_id,", "-- One row for each order.\nSELECT id AS order_id, cents,"],
    "models/orders.sql": ["as built_at", "as built_at, 1 as one"],
    "models/customers.sql": [/\bh\b/g, "history"],
    "macros/money.sql": ["round((", "ROUND( ("],
    "models/daily.sql": null,
    "models/days.sql": "{{ config(alias='daily') }} select day, count(*) as orders from {{ ref('orders') }} group by 1",
    "models/fresh.sql": "select * from {{ ref('days') }}",
  },
  drops: DROPS,
  removals: {
    "models/legacy.sql": null,
    "models/daily.sql": ["select", "{{ config(enabled=false) }} select"],
    "models/customers.sql": ["select", "{{ config(alias='clients') }} select"],
  },
  values: {
    "models/features.sql": ["sum(total)", "avg(total)"],
    "snapshots/customer_history.sql": ["id, name,", "id, upper(name) as name,"],
  },
  macro: { "macros/money.sql": ["100", "1000"] },
  settings: {
    "dbt_project.yml": ["0.2", "0.23"],
    "models/schema.yml": ["latest_version: 1", "latest_version: 2"],
  },
  joins: {
    "models/features.sql": ["group by 1", "left join {{ ref('countries') }} c on c.code = state group by 1"],
    "models/schema.yml": [
      "models:",
      "seeds: [{name: countries, columns: [{name: code, data_tests: [unique]}]}]\nmodels:",
    ],
    "models/daily.sql": ["group by 1", "left join {{ ref('countries') }} c on c.region = state group by 1"],
  },
  description: { "models/schema.yml": ["In dollars", "In cents"] },
};

describe.skipIf(!hasPostgres() || !hasConnectors() || !hasDbt())("a branch of a real dbt project", () => {
  const stack = useStack();
  let project: ReturnType<typeof shop>;
  let branches: Record<string, string>;
  let main: string, ingested: string, parsed: string;
  const tableOf = (name) =>
    table(`${project.database}.${name === "customer_history" ? "analytics_snapshots" : "analytics"}.${name}`);
  const impact = (file, options) => stack.call("impact", readBranch(file, options));
  const impactOf = (name, options) => impact(manifestOf(branches[name]), options);
  const turning = ({ memories }, status) => memories.flatMap(({ title, to }) => (to === status ? title : []));
  const merge = async (file) => {
    stack.gms.ingest(JSON.parse(readFileSync(file, "utf8")));
    await stack.gms.settle();
  };

  /** What each dbt entity says, as a manifest would leave it or, with none, as it is. */
  async function described(manifest) {
    const [config, parser] = [parseConfig({ datahub: { server: stack.gms.url } }), await loadParser()];
    const current = new CurrentCatalog(config);
    const overlay = manifest && (await overlayOfProject(readBranch(manifest).dbt, current));
    const catalog = overlay ? new BranchCatalog(config, current, overlay) : current;
    const urns = stack.gms.urns("dataset").filter((urn) => urn.includes("dataPlatform:dbt"));
    const entities = await catalog.read(urns, ["schemaMetadata", "viewProperties", "upstreamLineage"]);
    await Promise.all([...new Set([current, catalog])].map((one) => one.close()));
    const meaningOf = (sql, urn) => {
      const isSelf = ({ parts }) => urn.includes(`.${parts.slice(1).join(".")},`);
      return fingerprintOf(
        fullRefreshOf(parser.parse(sql.replace(RUN_VALUES, "''"), "postgres"), { isSelf }),
        () => undefined,
      );
    };
    return mapValues(Object.fromEntries(entities), ({ urn, aspects }) => ({
      columns: aspects.schemaMetadata.fields.map(({ fieldPath, description }) => `${fieldPath} ${description}`).sort(),
      template: aspects.viewProperties?.viewLogic,
      sql: aspects.viewProperties && meaningOf(aspects.viewProperties.formattedViewLogic, urn),
      inputs: inputsOf(aspects),
      lineage: columnEdgesOf(aspects)
        .map(({ from, to }) => `${to.path} ${from.entity} ${from.path}`)
        .sort(),
    }));
  }

  beforeAll(async () => {
    const [production, ci] = [await stack.postgres.freshDatabase(), await stack.postgres.freshDatabase()];
    const client = new pg.Client(production);
    await client.connect();
    await client.query(RAW).finally(() => client.end());
    project = shop(production, ci);
    [main, parsed] = [project.checkout(), project.checkout({ "models/daily.sql": ["count(*)", "count(coupon)"] })];
    branches = mapValues(BRANCHES, project.checkout);
    await project.dbt(
      [main, "build"],
      [main, "docs generate"],
      [parsed, "parse --target ci"],
      ...Object.values(branches).map((folder) => [folder, "compile --target ci"]),
    );
    ingested = await project.ingest(main);
    await merge(ingested);
    const features = ["spend", "orders"].map((name) => `urn:li:mlFeature:(churn,${name})`);
    stack.gms.ingest([
      ...features.map((urn) => entry(urn, "mlFeatureProperties", { sources: [tableOf("features")] })),
      entry(MODEL, "mlModelProperties", { mlFeatures: features }),
    ]);
    await stack.gms.settle();
    for (const title of MEMORIES) {
      const [name, field] = title.split(".");
      const dependsOn = [field ? column(tableOf(name), field) : tableOf(name)];
      await stack.call("record", { title, text: "A lesson.", dependsOn });
    }
    await stack.quiet();
  }, SLOW);

  test("unchanged, it reports nothing, for production's target or another database and schema", async () => {
    expect(readFileSync(manifestOf(branches.unchanged), "utf8")).toContain("dbt_ci_pr12");
    expect(await impactOf("unchanged")).toMatchObject({ counts: NOTHING, unchecked: [] });
    expect((await impact(manifestOf(main))).counts).toEqual(NOTHING);
    expect((await impactOf("unchanged", { base: manifestOf(main) })).counts).toEqual(NOTHING);
    expect((await impact(ingested)).counts).toEqual(NOTHING);
  });

  test("a comment, an alias, new columns, a new model and a rename that keeps the table affect nothing", async () => {
    expect(await impactOf("harmless")).toMatchObject({ memories: [], models: [], unchecked: [] });
  });

  test.each([false, true])("a dropped column expires memories, also through select * (base: %s)", async (based) => {
    const report = await impactOf("drops", { base: based ? manifestOf(main) : undefined });
    expect(turning(report, "EXPIRED")).toEqual(["countries.currency", "orders", "orders.coupon", "stg_orders.coupon"]);
    expect(report.memories.filter(({ to }) => to === "SUSPECT")).toEqual([]);
    expect(report).toMatchObject({ models: [], unchecked: [] });
    expect(report.memories[0].causes[0]).toMatch(/^Column currency \(TEXT\) was dropped from .*countries$/);
  });

  test("a model that is deleted, disabled or built under another name is reported", async () => {
    const report = await impactOf("removals");
    expect(turning(report, "EXPIRED")).toEqual(["customers.name", "customers.region", "daily.day", "legacy.order_id"]);
    expect(report.changes.map(({ urn }) => urn)).toContain(tableOf("legacy"));
  });

  test("an edited expression doubts its own column, and reaches the ML model by that column", async () => {
    const report = await impactOf("values");
    expect(turning(report, "SUSPECT").filter((title) => title !== "customers.name")).toEqual([
      "customer_history.name",
      "features.spend",
    ]);
    expect(report.counts).toMatchObject({ expired: 0, unchecked: 0 });
    expect(report.models).toEqual([
      { urn: MODEL, through: [{ urn: tableOf("features"), columns: ["spend"], changed: [tableOf("features")] }] },
    ]);
  });

  test("an edited snapshot doubts the column below it", async () => {
    expect(turning(await impactOf("values"), "SUSPECT")).toContain("customers.name");
  });

  test("an edited macro doubts what derives from it, and reaches the ML model", async () => {
    const report = await impactOf("macro");
    expect(turning(report, "SUSPECT")).toEqual(
      "features.spend orders orders.tax orders.total quotes.price stg_orders.total".split(" "),
    );
    expect(report.models).toMatchObject([{ through: [{ columns: ["spend"], changed: [tableOf("stg_orders")] }] }]);
  });

  test("a new latest version doubts the model that refers to it", async () => {
    expect(turning(await impactOf("settings"), "SUSPECT")).toContain("quotes.price");
  });

  test("a variable in an ephemeral model doubts the column that it computes", async () => {
    const report = await impactOf("settings");
    expect(turning(report, "SUSPECT")).toEqual(["orders", "orders.tax", "quotes.price"]);
    expect(report.models).toEqual([]);
  });

  test("a new join doubts its model, unless a test on the branch shows that it cannot fan out", async () => {
    expect(turning(await impactOf("joins"), "SUSPECT")).toEqual(["daily.day"]);
  });

  test("a description that changes a unit doubts its column", async () => {
    expect(turning(await impactOf("description"), "SUSPECT")).toEqual(["orders.total"]);
  });

  test("a manifest from dbt parse says what it cannot tell, and a base narrows that down", async () => {
    const names = ({ unchecked }) => unchecked.map(({ name }) => name.replace("model.shop.", "")).sort();
    const report = await impact(manifestOf(parsed));
    expect(names(report)).toEqual(["daily", "legacy", "orders", "stg_orders", "taxed"]);
    expect(report.unchecked.find(({ name }) => name.endsWith("daily")).why).toMatch(/It changes.*dbt compile/);
    expect(names(await impact(manifestOf(parsed), { base: manifestOf(main) }))).toEqual(["daily", "orders", "taxed"]);
  });

  test(
    "what it predicts, from the manifest or from the connectors' files, is what happens on merging",
    async () => {
      const merged = project.checkout({
        ...{ ...DROPS, ...BRANCHES.values, ...BRANCHES.macro, ...BRANCHES.settings },
        "models/schema.yml": [/In dollars(.*)latest_version: 1/s, "In cents$1latest_version: 2"],
        "models/daily.sql": "select day, count(*) as orders, sum(tax) as tax from {{ ref('orders') }} group by 1",
      });
      await project.dbt([merged, "compile --target ci"]);
      const predicted = await impact(manifestOf(merged));
      const laid = await described(manifestOf(merged));
      await project.dbt([merged, "build --full-refresh"], [merged, "docs generate"]);
      const file = await project.ingest(merged);
      const fromFile = await impact(file);
      expect((await stack.call("list")).counts).toMatchObject({ VALID: MEMORIES.length, SUSPECT: 0, EXPIRED: 0 });

      await merge(file);
      expect(laid).toEqual(await described());
      await stack.quiet();
      const { memories } = await stack.call("list", { reveal: true });
      const actual = Object.fromEntries(
        memories.flatMap(({ title, status }) => (status === "VALID" ? [] : [[title, status]])),
      );
      expect(actual).toMatchObject({ "orders.coupon": "EXPIRED", "features.spend": "SUSPECT" });
      for (const report of [predicted, fromFile])
        expect(Object.fromEntries(report.memories.map(({ title, to }) => [title, to]))).toEqual(actual);
      expect((await impact(manifestOf(merged))).counts).toEqual(NOTHING);
    },
    SLOW,
  );
});
