import { omit, range } from "es-toolkit";
import pg from "pg";
import { describe, expect, test } from "vitest";
import { readBranch } from "../../src/impact/files/branch.ts";
import { patch } from "../sandbox/rig.ts";
import { column, definition, entry, schema, upstreams, view } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { SHOP, useStack } from "../support/stack.ts";
import { vigil } from "../support/vigil.ts";
import { deployment, manifest, saved } from "./generated.ts";

const [TOKEN, AGENT_TOKEN] = ["0123456789abcdef", "fedcba9876543210"];
const NOTHING = { expired: 0, suspect: 0, models: 0, changes: 0, unchecked: 0 };
const MODELS = {
  orders: { sql: "select id, total, tip from raw.orders", columns: ["id", "total", "tip"] },
  wide: { sql: "select * from {{ ref('orders') }}", columns: ["id", "total", "tip"] },
};
const NO_TIP = { ...MODELS, orders: { sql: "select id, total from raw.orders" } };
const NO_QUANTITY = schema(omit(SHOP, ["quantity"]));

describe.skipIf(!hasPostgres())("vigil impact", () => {
  const stack = useStack({ settings: { http: { token: TOKEN, agent_token: AGENT_TOKEN } } });
  const impact = (content, options) => stack.call("impact", readBranch(saved(content), options));
  const statuses = ({ memories }) => Object.fromEntries(memories.map(({ urn, to }) => [urn, to]));
  const ingest = async (entries) => {
    stack.gms.ingest(entries);
    await stack.gms.settle();
  };
  let projects = 0;
  /** Ingests a project that no other test uses, and records a memory on `wide.tip`. */
  async function deploy(models = MODELS, options = {}, name = `project${++projects}`) {
    const { entries, tableOf } = deployment(name, models, options);
    await ingest(entries);
    const memory = await stack.record("A tip.", column(tableOf("wide"), options.upper ? "TIP" : "tip"));
    return { name, tableOf, memory };
  }

  describe("of a manifest", () => {
    test.each([
      [
        { platform: "snowflake", upper: true, instance: "Core.EU" },
        { adapter: "snowflake", quote: "" },
      ],
      [
        { platform: "bigquery", env: "QA" },
        { adapter: "bigquery", quote: "`", database: "ci-project" },
      ],
      [{ platform: "databricks" }, { adapter: "databricks", quote: "`" }],
    ])("finds its nodes in %j", async (ingested, compiled) => {
      const { name, memory } = await deploy(MODELS, ingested);
      expect((await impact(manifest(name, MODELS, compiled))).counts).toEqual(NOTHING);
      const edited = { ...MODELS, wide: { sql: "select id, total from {{ ref('orders') }}" } };
      for (const models of [NO_TIP, edited]) {
        const report = await impact(manifest(name, models, compiled));
        expect(statuses(report)).toEqual({ [memory]: "EXPIRED" });
        expect(report.unchecked).toEqual([]);
      }
    });

    test("judges a table of more than 500 columns whole, for the ML models that read it", async () => {
      const columns = ["tip", ...range(600).map((n) => `c${n}`)];
      const wide = (tip) => ({ wide: { sql: `select ${tip} as ${columns} from raw.orders`, columns } });
      const { name, tableOf } = await deploy(wide("tip"));
      const [feature, model] = [
        `urn:li:mlFeature:(${name},c1)`,
        `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${name},PROD)`,
      ];
      await ingest([
        entry(feature, "mlFeatureProperties", { sources: [tableOf("wide")] }),
        entry(model, "mlModelProperties", { mlFeatures: [feature] }),
      ]);
      const { models } = await impact(manifest(name, wide("tip * 100")));
      expect(models).toMatchObject([{ urn: model, through: [{ urn: tableOf("wide"), columns: null }] }]);
    });

    test("takes PROD of several envs, and asks which of several platform instances", async () => {
      const { name, memory } = await deploy();
      const dev = await deploy(MODELS, { env: "DEV" }, name);
      expect(statuses(await impact(manifest(name, NO_TIP)))).toEqual({ [memory]: "EXPIRED" });
      expect(statuses(await impact(manifest(name, NO_TIP), { env: "dev" }))).toEqual({ [dev.memory]: "EXPIRED" });
      await ingest(deployment(name, MODELS, { instance: "eu" }).entries);
      await expect(impact(manifest(name, MODELS))).rejects.toThrow(/DEV, PROD, PROD \(platform instance eu\): choose/);
      expect((await impact(manifest(name, MODELS), { platformInstance: "eu" })).counts).toEqual(NOTHING);
      await expect(impact(manifest("stranger", MODELS))).rejects.toThrow(/no nodes of the dbt project "stranger"/);
    });

    test("a model that the last ingestion did not write was not deleted by the branch", async () => {
      const { name, memory } = await deploy();
      const without = omit(MODELS, ["wide"]);
      expect(statuses(await impact(manifest(name, without)))).toEqual({ [memory]: "EXPIRED" });
      expect((await impact(manifest(name, without), { base: saved(manifest(name, without)) })).counts).toEqual(NOTHING);
      await ingest(deployment(name, without, { runId: "2" }).entries);
      expect((await impact(manifest(name, without))).counts).toEqual(NOTHING);
    });

    test("a model that the connector's filters leave out, and `dbt build --empty`, change nothing", async () => {
      const wide = { ...MODELS.wide, sql: "select {{ all() }} from {{ ref('orders') }}", compiled: MODELS.wide.sql };
      const { entries, tableOf } = deployment("filtered", { ...MODELS, wide });
      await ingest(entries.filter(({ entityUrn }) => !/dbt,.*orders/.test(entityUrn)));
      await stack.record("A tip.", column(tableOf("wide"), "tip"), tableOf("orders"));
      const compiled = "select * from (select * from {{ ref('orders') }} where false limit 0) _dbt_limit_subq_orders";
      for (const one of [wide, { ...wide, compiled }])
        expect((await impact(manifest("filtered", { ...MODELS, wide: one }))).counts).toEqual(NOTHING);
    });

    test("what depends on the target is not taken for a change, and a base shows that it is none", async () => {
      const macros = {
        "macro.any.sample": "{% macro sample() %}{% if target.name == 'ci' %}limit 9{% endif %}{% endmacro %}",
      };
      const orders = { ...MODELS.orders, sql: `${MODELS.orders.sql} {{ sample() }}`, compiled: MODELS.orders.sql };
      const { name } = await deploy({ ...MODELS, orders });
      const branch = manifest(
        name,
        {
          orders: { ...orders, compiled: `${orders.compiled} limit 9` },
          wide: {
            ...MODELS.wide,
            config: { enabled: false },
            unrendered_config: { enabled: "{{ target.name == 'prod' }}" },
          },
        },
        { macros },
      );
      const report = await impact(branch);
      expect(report.counts).toEqual({ ...NOTHING, unchecked: 2 });
      expect(report.unchecked.map(({ why }) => why)).toMatchObject(
        [/disabled for/, /depends on the target/].map((part) => expect.stringMatching(part)),
      );
      const wide = { ...branch.disabled[`model.${name}.wide`][0], ...MODELS.wide, config: {} };
      for (const base of [branch, manifest(name, { orders, wide }, { macros, database: "prod" })])
        expect((await impact(branch, { base: saved(base) })).counts).toEqual(NOTHING);
    });

    test.each([
      ["select id, from from where", /could not be parsed/],
      ["select * from raw.orders", /selects \*/],
    ])("columns that cannot be told are not called dropped, or kept: %s", async (sql, why) => {
      const { name } = await deploy();
      const report = await impact(manifest(name, { ...MODELS, orders: { sql } }));
      expect(report.counts.expired).toBe(0);
      expect(report.unchecked).toEqual([{ name: `model.${name}.orders`, why: expect.stringMatching(why) }]);
    });

    test("an ML model is reached from more than three tables away, and only by the columns that it uses", async () => {
      const chain = [1, 2, 3, 4, 5].map((n) => [
        `t${n}`,
        { ...MODELS.wide, sql: `select * from {{ ref('${n > 1 ? `t${n - 1}` : "wide"}') }}` },
      ]);
      const models = { ...MODELS, ...Object.fromEntries(chain) };
      const { name, tableOf } = await deploy(models);
      const modelOn = (feature) => `urn:li:mlModel:(urn:li:dataPlatform:mlflow,on_${feature},PROD)`;
      await ingest(
        ["tip", "total"].flatMap((feature) => [
          entry(`urn:li:mlFeature:(far,${feature})`, "mlFeatureProperties", { sources: [tableOf("t5")] }),
          entry(modelOn(feature), "mlModelProperties", { mlFeatures: [`urn:li:mlFeature:(far,${feature})`] }),
        ]),
      );
      const report = await impact(
        manifest(name, { ...models, orders: { sql: "select id, total, tip * 100 as tip from raw.orders" } }),
      );
      expect(report.models).toEqual([
        { urn: modelOn("tip"), through: [{ urn: tableOf("t5"), columns: ["tip"], changed: [tableOf("orders")] }] },
      ]);
      const filtered = await impact(
        manifest(name, { ...models, orders: { sql: `${MODELS.orders.sql} where tip > 0` } }),
      );
      expect(filtered.models.map(({ through }) => through[0].columns)).toEqual([null, null]);
    });
  });

  describe("of a metadata file", () => {
    test("reads proposals, snapshots and patches, and writes nothing anywhere", async () => {
      const [orders, source, copy, term] = [stack.table(), stack.table(), stack.table(), "urn:li:glossaryTerm:net"];
      stack.write(copy, "upstreamLineage", upstreams(source));
      stack.write(term, "glossaryTermInfo", definition("Without tax"));
      const [dropped, unfed, redefined] = [
        await stack.record("Dozens.", column(orders, "quantity")),
        await stack.record("A copy.", copy),
        await stack.record("Net.", term),
      ];
      await stack.record("Spared.", column(orders, "id"));
      await stack.settled();
      const state = async () => {
        const client = new pg.Client(stack.ledger);
        await client.connect();
        const query =
          "select (select sum(revision) from vigil.memories) revisions, (select count(*) from vigil.snapshots) snapshots";
        const { rows } = await client.query(query).finally(() => client.end());
        return [rows, stack.gms.requests["POST /aspects"], stack.gms.urns().map(stack.gms.entity)];
      };
      const before = await state();
      const aspects = [{ "com.linkedin.pegasus2avro.schema.SchemaMetadata": { ...NO_QUANTITY, cluster: null } }];
      const report = await impact([
        {
          proposedSnapshot: { "com.linkedin.pegasus2avro.metadata.snapshot.DatasetSnapshot": { urn: orders, aspects } },
        },
        patch(copy, "upstreamLineage", [{ op: "remove", path: `/upstreams/${source}` }]),
        { ...entry(term, "glossaryTermInfo"), aspect: { value: JSON.stringify(definition("With tax")) } },
        entry(source, "schemaMetadata", NO_QUANTITY, { changeType: "CREATE" }),
        entry(source, "browsePathsV2", { path: [] }),
      ]);
      expect(statuses(report)).toEqual({ [dropped]: "EXPIRED", [unfed]: "SUSPECT", [redefined]: "SUSPECT" });
      expect(report.changes.map(({ urn }) => urn).sort()).toEqual([orders, copy, term].sort());
      expect(await state()).toEqual(before);
    });

    test("a job that swaps an input doubts its table, and a feature that goes reaches its model", async () => {
      const [old, next, output] = [stack.table(), stack.table(), stack.table()];
      const [job, feature] = [
        "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),copy)",
        "urn:li:mlFeature:(job,id)",
      ];
      const model = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,below_job,PROD)";
      const reading = (input) => entry(job, "dataJobInputOutput", { inputDatasets: [input], outputDatasets: [output] });
      await ingest([
        reading(old),
        entry(feature, "mlFeatureProperties", { sources: [output] }),
        entry(model, "mlModelProperties", { mlFeatures: [feature] }),
      ]);
      const memory = await stack.record("Copied.", output);
      const report = await impact([reading(next)]);
      expect(statuses(report)).toEqual({ [memory]: "SUSPECT" });
      expect(report.models).toEqual([{ urn: model, through: [{ urn: output, columns: null, changed: [job] }] }]);
      expect((await impact([entry(feature, "status", { removed: true })])).models).toMatchObject([
        { urn: model, through: [{ urn: feature }] },
      ]);
    });

    test("only what the branch adds is reported, and an expired memory never is", async () => {
      const orders = stack.table();
      const sql = (quantity, status) => view(`select id, ${quantity} as quantity, ${status} as status from raw`);
      stack.write(orders, "viewProperties", sql("q", "s"));
      const [doubted, expired] = [
        await stack.record("Dozens.", column(orders, "quantity")),
        await stack.record("Old.", column(orders, "id")),
      ];
      stack.write(orders, "viewProperties", sql("q * 12", "s"));
      stack.write(orders, "schemaMetadata", schema({ ...SHOP, id: "DATE" }));
      await Promise.all([stack.becomes(doubted, "SUSPECT"), stack.becomes(expired, "EXPIRED")]);

      for (const unrelated of [sql("q * 12", "upper(s)"), sql("q", "s")])
        expect((await impact([entry(orders, "viewProperties", unrelated)])).memories).toEqual([]);
      expect((await impact([entry(orders, "deprecation", { deprecated: true })])).memories).toMatchObject([
        { urn: doubted, from: "SUSPECT", to: "SUSPECT", causes: [expect.stringContaining("deprecated")] },
      ]);
      expect(statuses(await impact([entry(orders, "status", { removed: true })]))).toEqual({ [doubted]: "EXPIRED" });
    });

    test("one about another environment is not a clean bill, and a malformed aspect is refused", async () => {
      const orders = stack.table();
      const report = await impact([entry(orders.replace("PROD", "DEV"), "schemaMetadata", NO_QUANTITY)]);
      expect(report.unchecked).toMatchObject([{ why: expect.stringContaining("none of its datasets") }]);
      const refusals = [
        entry(orders, "schemaMetadata", { fields: 3 }),
        entry(orders, "schemaMetadata", "text"),
        patch(orders, "upstreamLineage", [{ op: "move", path: "/upstreams" }]),
        patch(orders, "upstreamLineage", [{ op: "replace", path: "/upstreams/x", value: 1 }]),
      ];
      for (const refused of refusals)
        await expect(impact([refused])).rejects.toMatchObject({
          name: "InputError",
          message: expect.stringContaining(orders),
        });
    });
  });

  test("the command takes the agent token and a large file, and its exit codes tell findings from errors", async () => {
    const { name } = await deploy();
    const run = (models, ...flags) =>
      vigil(["impact", saved(manifest(name, models)), "--url", stack.daemon.url, ...flags], {
        env: { VIGIL_HTTP_AGENT_TOKEN: AGENT_TOKEN },
      });
    const large = { ...NO_TIP, fresh: { sql: `select 1 -- ${"x".repeat(2 ** 21)}` } };
    expect(await run(large)).toMatchObject({ code: 0, stdout: expect.stringContaining("would expire 1 memory.") });
    const failed = await run(NO_TIP, "--fail-on", "models,suspect", "--json");
    expect([failed.code, JSON.parse(failed.stdout).counts.expired]).toEqual([2, 1]);
    expect(await run(NO_TIP, "--fail-on", "models")).toMatchObject({ code: 0 });
    const uncompiled = await run({ ...MODELS, orders: { ...NO_TIP.orders, compiled: null } }, "--fail-on", "expired");
    expect(uncompiled).toMatchObject({ code: 3, stdout: expect.stringContaining("The impact is not known") });
    expect(await run(MODELS, "--fail-on", "everything")).toMatchObject({ code: 1, stdout: "" });
    expect(await run(MODELS, "--env", "QA", "--fail-on", "expired")).toMatchObject({ code: 1, stdout: "" });
  });
});
